//! Makes the examples in the README and the manual tests.

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../docs/library.md")]
    struct Library;
}

#[cfg(test)]
mod running_pages {
    include!(concat!(env!("OUT_DIR"), "/pages.rs"));
}
