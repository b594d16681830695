//! Every step is recorded, so whatever ends a step only to learn the time may not do so too often.

use std::cell::Cell;

/// A step is earned for each `pace` that passes, and `burst` of them can be saved up. Past that, occasions share one.
pub struct Allowance {
    pace: i64,
    burst: i64,
    most_sharing: u32,
    /// The time by which the steps that have been ended will have been earned.
    earned_at: Cell<i64>,
    /// How many occasions share a step, and how many of them are still to come.
    sharing: Cell<u32>,
    pub left: Cell<u32>,
}

impl Allowance {
    pub const fn new(pace: i64, burst: i64, most_sharing: u32) -> Self {
        Self { pace, burst, most_sharing, earned_at: Cell::new(i64::MIN), sharing: Cell::new(0), left: Cell::new(0) }
    }

    pub fn renew(&self) {
        self.earned_at.set(i64::MIN);
        self.sharing.set(0);
        self.left.set(0);
    }

    /// Counts an occasion, and says whether it may end the step.
    pub fn is_due(&self) -> bool {
        self.left.replace(self.left.get().saturating_sub(1)) == 0
    }

    /// Follows each step that an occasion has ended.
    pub fn spend(&self, now: i64) {
        let earned_at = self.earned_at.get().clamp(now - self.burst * self.pace, now + self.pace) + self.pace;
        let sharing = self.sharing.get();
        let sharing = if earned_at > now { (2 * sharing).clamp(1, self.most_sharing) } else { sharing / 2 };
        self.earned_at.set(earned_at);
        self.sharing.set(sharing);
        self.left.set(sharing);
    }
}
