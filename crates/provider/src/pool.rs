//! Keeps providers running between questions, and between the reads of `--watch`, but only a few at once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::worker::{Recipe, Worker};

/// Each takes a few hundred megabytes.
const MOST_WORKERS: usize = 8;
/// A stack's next questions follow from its last answers, so a worker that has just finished is not yet idle.
const SHORTEST_REST: Duration = Duration::from_millis(500);

struct Seat {
    worker: Arc<Worker>,
    last_seen_busy: Instant,
}

#[derive(Default)]
pub struct Pool(Mutex<Vec<Seat>>);

impl Pool {
    fn seats(&self) -> MutexGuard<'_, Vec<Seat>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives each provider and service that had failed another chance.
    pub fn forgive(&self) {
        for seat in &*self.seats() {
            seat.worker.forgive();
        }
    }

    /// Ends each provider as soon as it has answered.
    pub fn dismiss(&self) {
        self.seats().clear();
    }

    /// Waits for a seat if all are in use.
    pub async fn worker(
        &self,
        recipe: Recipe,
        start: impl FnOnce(Recipe) -> Worker,
    ) -> Arc<Worker> {
        loop {
            {
                let mut seats = self.seats();
                let last_seen_busy = Instant::now();
                if let Some(seat) = seats.iter_mut().find(|seat| seat.worker.recipe == recipe) {
                    seat.last_seen_busy = last_seen_busy;
                    return seat.worker.clone();
                }
                if make_room(&mut seats) {
                    let worker = Arc::new(start(recipe));
                    seats.push(Seat {
                        worker: worker.clone(),
                        last_seen_busy,
                    });
                    return worker;
                }
            }
            tokio::time::sleep(SHORTEST_REST / 4).await;
        }
    }
}

fn make_room(seats: &mut Vec<Seat>) -> bool {
    if seats.len() < MOST_WORKERS {
        return true;
    }
    for seat in seats
        .iter_mut()
        .filter(|seat| Arc::strong_count(&seat.worker) > 1)
    {
        seat.last_seen_busy = Instant::now();
    }
    seats.sort_by_key(|seat| seat.last_seen_busy);
    let is_idle = seats[0].last_seen_busy.elapsed() >= SHORTEST_REST;
    if is_idle {
        seats.remove(0);
    }
    is_idle
}
