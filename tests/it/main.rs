//! Tests of the real binary, through its commands and its API. They are one program, so that they link once.

mod demo;
mod notifications;
mod pages;
mod support;
