//! Cargo does not know that these folders are built into the binary.

fn main() {
    println!("cargo::rerun-if-changed=assets/demo");
    println!("cargo::rerun-if-changed=themes");
}
