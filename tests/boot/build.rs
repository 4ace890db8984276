//! Links the bare-metal images at the board's addresses.

fn main() {
    println!("cargo::rerun-if-changed=board");
    let variable = |name| std::env::var(name).expect("Cargo sets it");
    if variable("CARGO_CFG_TARGET_OS") == "none" {
        let board = variable("CARGO_MANIFEST_DIR") + "/board";
        let script = format!("-T{board}/{}.ld", variable("CARGO_CFG_TARGET_ARCH"));
        for argument in ["--no-pie", &format!("-L{board}"), &script] {
            println!("cargo::rustc-link-arg={argument}");
        }
    }
}
