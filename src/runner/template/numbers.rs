//! Sprig's arithmetic.

use std::iter::successors;

use gotmpl::Value;

use super::Function;
use super::value::{Args, Outcome, list, to_float, to_int};

const LONGEST_SEQUENCE: usize = 1_000_000;

pub const FUNCTIONS: &[Function] = &[
    ("int", 1, |a| Ok(Value::Int(a.int(0)))),
    ("int64", 1, |a| Ok(Value::Int(a.int(0)))),
    ("atoi", 1, |a| Ok(Value::Int(a.text(0)?.parse().unwrap_or(0)))),
    ("float64", 1, |a| Ok(Value::Float(to_float(a.at(0))))),
    ("add", 1, |a| whole(a, i64::checked_add)),
    ("add1", 1, |a| whole(Args(&[a.at(0).clone(), Value::Int(1)]), i64::checked_add)),
    ("sub", 2, |a| whole(a, i64::checked_sub)),
    ("mul", 1, |a| whole(a, i64::checked_mul)),
    ("div", 2, |a| whole(a, i64::checked_div)),
    ("mod", 2, |a| whole(a, i64::checked_rem)),
    ("max", 1, |a| whole(a, |x, y| Some(x.max(y)))),
    ("min", 1, |a| whole(a, |x, y| Some(x.min(y)))),
    ("floor", 1, |a| Ok(Value::Float(to_float(a.at(0)).floor()))),
    ("ceil", 1, |a| Ok(Value::Float(to_float(a.at(0)).ceil()))),
    ("round", 2, round),
    ("until", 1, |a| sequence(0, a.int(0), a.int(0).signum())),
    ("untilStep", 3, |a| sequence(a.int(0), a.int(1), a.int(2))),
];

fn whole(a: Args<'_>, step: fn(i64, i64) -> Option<i64>) -> Outcome {
    let result = a.after(0).iter().map(to_int).try_fold(a.int(0), step);
    result.map(Value::Int).ok_or_else(|| "overflow or division by zero".to_owned())
}

fn round(a: Args<'_>) -> Outcome {
    let scale = 10_f64.powi(a.int(1).clamp(-18, 18) as i32);
    Ok(Value::Float((to_float(a.at(0)) * scale).round() / scale))
}

fn sequence(start: i64, stop: i64, step: i64) -> Outcome {
    let numbers = successors(Some(start), |number| number.checked_add(step));
    let before_stop = numbers.take_while(|number| (step > 0 && *number < stop) || (step < 0 && *number > stop));
    let items: Vec<_> = before_stop.take(LONGEST_SEQUENCE + 1).map(Value::Int).collect();
    if items.len() > LONGEST_SEQUENCE { Err(format!("more than {LONGEST_SEQUENCE} items")) } else { Ok(list(items)) }
}
