fn main() -> std::process::ExitCode {
    pgwitness::main()
}
