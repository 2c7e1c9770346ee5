//! Formulas: the language, its mistakes, and indexed answers against a scan.

mod cases;
mod language;
mod random;
mod seeded;
#[path = "../support/mod.rs"]
mod support;
