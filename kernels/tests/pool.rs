//! `Parallel` stays in the caller's pool.

use std::collections::BTreeSet;
use std::sync::Mutex;

use nearblock::{BlockId, Error, Kernel, Parallel, Points};

#[derive(Default)]
struct Witness(Mutex<Vec<Option<String>>>);

impl Kernel for Witness {
    fn nearest_into(&self, _: Points<'_>, _: &mut [Option<BlockId>], _: &mut [f64]) -> Result<(), Error> {
        self.0.lock().unwrap().push(std::thread::current().name().map(str::to_owned));
        Ok(())
    }
}

#[test]
fn work_is_split_only_among_the_callers_threads() {
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(3).thread_name(|_| "own".to_owned()).build().unwrap();
    let (kernel, zeros) = (Parallel(Witness::default()), vec![0.0; 100_000]);
    pool.install(|| kernel.nearest(Points::planar(&zeros, &zeros).unwrap()));
    let tasks = kernel.0.0.into_inner().unwrap();
    assert!(tasks.len() > 3);
    assert_eq!(BTreeSet::from_iter(tasks), BTreeSet::from([Some("own".to_owned())]));
}
