//! Every random number comes from the seed that the host sends with each run.

use rand_chacha::ChaCha12Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use std::cell::RefCell;

thread_local! {
    static GENERATOR: RefCell<ChaCha12Rng> = RefCell::new(ChaCha12Rng::from_seed([0; 32]));
}

pub fn seed(seed: [u8; 32]) {
    GENERATOR.set(ChaCha12Rng::from_seed(seed));
}

pub fn next_u64() -> u64 {
    GENERATOR.with_borrow_mut(RngCore::next_u64)
}

pub fn fill(bytes: &mut [u8]) {
    GENERATOR.with_borrow_mut(|generator| generator.fill_bytes(bytes));
}
