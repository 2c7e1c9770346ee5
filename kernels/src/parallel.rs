use crate::kernel::check_buffers;
use crate::{BlockId, Error, Kernel, Points, Space};

/// Runs any kernel on rayon's threads.
///
/// It uses the pool that it is called from, so `pool.install(|| kernel.nearest(points))` limits
/// it to `pool`. A call too small to gain stays on the calling thread.
#[derive(Debug, Clone)]
pub struct Parallel<K>(pub K);

/// Enough tasks that a thread which meets dearer rows, or loses its core, holds nobody up long.
const TASKS_PER_THREAD: usize = 32;

/// Tasks start on multiples of this, so that no vector is left part full in mid-call.
const ROW_ALIGNMENT: usize = 16;

impl<S: Space, K: Kernel<S>> Kernel<S> for Parallel<K> {
    fn nearest_into(
        &self,
        points: Points<'_, S>,
        blocks: &mut [Option<BlockId>],
        distances: &mut [f64],
    ) -> Result<(), Error> {
        check_buffers(points.len(), blocks.len(), distances.len())?;
        let least_rows = self.rows_per_task().max(ROW_ALIGNMENT);
        // Size is tested first because asking for the thread count starts rayon's global pool.
        if points.len() / 2 < least_rows || rayon::current_num_threads() == 1 {
            return self.0.nearest_into(points, blocks, distances);
        }
        let share = points.len() / (rayon::current_num_threads() * TASKS_PER_THREAD);
        divide(&self.0, share.max(least_rows), points, blocks, distances)
    }

    fn rows_per_task(&self) -> usize {
        self.0.rows_per_task()
    }
}

fn divide<S: Space>(
    kernel: &impl Kernel<S>,
    least_rows: usize,
    points: Points<'_, S>,
    blocks: &mut [Option<BlockId>],
    distances: &mut [f64],
) -> Result<(), Error> {
    if points.len() / 2 < least_rows {
        return kernel.nearest_into(points, blocks, distances);
    }
    let middle = (points.len() / 2).next_multiple_of(ROW_ALIGNMENT);
    let (points, later_points) = points.split_at(middle);
    let (blocks, later_blocks) = blocks.split_at_mut(middle);
    let (distances, later_distances) = distances.split_at_mut(middle);
    let (earlier, later) = rayon::join(
        || divide(kernel, least_rows, points, blocks, distances),
        || divide(kernel, least_rows, later_points, later_blocks, later_distances),
    );
    earlier.and(later)
}
