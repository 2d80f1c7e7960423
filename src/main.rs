fn main() -> std::process::ExitCode {
    furrow::main()
}
