fn main() -> std::process::ExitCode {
    ratesim::cli_main()
}
