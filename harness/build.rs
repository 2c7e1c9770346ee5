//! Records the compiler's version for reports.

fn main() {
    let rustc = std::env::var_os("RUSTC").expect("Cargo names the compiler");
    let version = std::process::Command::new(rustc).arg("--version").output().expect("the compiler runs");
    println!("cargo::rustc-env=NEARBLOCK_RUSTC={}", String::from_utf8_lossy(&version.stdout).trim());
    println!("cargo::rerun-if-changed=build.rs");
}
