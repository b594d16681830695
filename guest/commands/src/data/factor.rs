//! `factor`, for numbers of up to 64 bits.

use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

/// As witnesses, they decide whether any number of 64 bits is prime.
const SMALL_PRIMES: [u64; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (mut words, mut status) = (Options::parse(process, "")?.operands, 0);
    if words.is_empty() {
        let text = Input::open(process, "-")?.read_all().await?;
        words = String::from_utf8_lossy(&text).split_ascii_whitespace().map(String::from).collect();
    }
    for word in words {
        let Ok(number) = word.trim_start().parse() else {
            out.flush().await?;
            status =
                Failure::new(format!("'{word}' is not a whole number from 0 to 2^64 - 1")).report(process, 1).await;
            continue;
        };
        let factors: String = factors(number).iter().map(|factor| format!(" {factor}")).collect();
        out.write(format!("{number}:{factors}\n").as_bytes()).await?;
    }
    Ok(status)
}

fn factors(number: u64) -> Vec<u64> {
    let (mut pending, mut primes) = (vec![number], Vec::new());
    while let Some(number) = pending.pop().filter(|number| *number > 1) {
        let small = SMALL_PRIMES.into_iter().find(|prime| number.is_multiple_of(*prime));
        match small.unwrap_or_else(|| if is_prime(number) { number } else { divisor(number) }) {
            divisor if divisor == number => primes.push(number),
            divisor => pending.extend([divisor, number / divisor]),
        }
    }
    primes.sort_unstable();
    primes
}

fn times(a: u64, b: u64, modulus: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(modulus)) as u64
}

/// Miller and Rabin's test, for a number with no small factor.
fn is_prime(number: u64) -> bool {
    let twos = (number - 1).trailing_zeros();
    SMALL_PRIMES.into_iter().all(|witness| {
        let step =
            |power, bit: u32| times(times(power, power, number), witness.pow(((number - 1) >> bit) as u32 & 1), number);
        let power = (twos..64).rev().fold(1, step);
        let squares = std::iter::successors(Some(power), |power| Some(times(*power, *power, number)));
        power == 1 || squares.take(twos as usize).any(|square| square == number - 1)
    })
}

/// Pollard's rho, for a number that is not prime.
fn divisor(number: u64) -> u64 {
    let attempt = |offset: u64| {
        let next = |value| times(value, value, number).wrapping_add(offset) % number;
        let (mut slow, mut fast) = (2, 2);
        loop {
            (slow, fast) = (next(slow), next(next(fast)));
            let (mut a, mut b) = (number, slow.abs_diff(fast));
            while b != 0 {
                (a, b) = (b, a % b);
            }
            if a > 1 {
                return a;
            }
        }
    };
    (1..).map(attempt).find(|found| *found < number).unwrap_or(number)
}
