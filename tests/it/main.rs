//! Tests of the real binary, through its commands and its API. They are one program, so that they link once.

mod answers;
mod check;
mod classes;
mod commands;
mod demo;
mod durability;
mod edge_cases;
mod limits;
mod names;
mod neighborhood;
mod notifications;
mod openlineage;
mod pages;
mod permissions;
mod properties;
mod reading;
mod rules;
mod samples;
mod sql_cases;
mod sql_fuzz;
mod sql_samples;
mod subscriptions;
mod support;
mod tokens;
mod tools;
mod warehouse;
