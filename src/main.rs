//! Lineage, a data-lineage graph server. `docs/internals/architecture.md` is the map of the code.

mod cli;
mod server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
