//! Joins the examples of each page that is one running program into a test.

use std::path::Path;
use std::{env, fs};

const PAGES: [&str; 2] = ["questions", "formulas"];

fn main() {
    let tests = PAGES.map(|page| {
        let path = format!("docs/{page}.md");
        println!("cargo::rerun-if-changed={path}");
        let text = fs::read_to_string(path).unwrap();
        let examples: String =
            text.split("```rust").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
        assert!(examples.contains("assert"), "{page} has no examples");
        format!("#[test]\nfn {page}() -> Result<(), nearblock::Error> {{{examples}Ok(())\n}}\n")
    });
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("pages.rs"), tests.concat()).unwrap();
}
