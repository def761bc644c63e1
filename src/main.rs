//! The `pupil` program.

fn main() -> std::process::ExitCode {
    pupil::main()
}
