//! Bounds the stack, time and memory that an expression takes. The interpreter has no limits of its own, so
//! calls to the meter are put into each expression.

use std::cell::Cell;
use std::time::{Duration, Instant};

use cel::common::ast::{CallExpr, Expr};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};
use rustix::time::{ClockId, clock_gettime};

/// Only the pages that are used cost memory.
const STACK: usize = 256 << 20;
/// What one evaluation may build is this, and `COPIES` of the plan.
const SPARE_BYTES: usize = 64 << 20;
const COPIES: usize = 4;
const BYTES_PER_VALUE: usize = 64;

/// Charges for a value that was just built. No expression can spell these names.
pub const BUILT: &str = "@built";
/// Charges for a value that is about to be copied.
pub const COPIED: &str = "@copied";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Time,
    Memory,
}

thread_local! {
    /// By the wall clock, which is cheap to read, and in this thread's CPU time, which a busy machine doesn't use up.
    static DEADLINE: Cell<Option<(Instant, Duration)>> = const { Cell::new(None) };
    static BYTES_LEFT: Cell<usize> = const { Cell::new(0) };
    static EXCESS: Cell<Option<Excess>> = const { Cell::new(None) };
}

/// Runs `work` on a stack that is deep enough for any expression. `None` if it panics.
pub fn isolated<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().name("policy".into()).stack_size(STACK).spawn_scoped(scope, work).ok()?.join().ok()
    })
}

pub fn install(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(BUILT, BUILT, vec![DYN_TYPE], built)?;
    env.add_overload(COPIED, COPIED, vec![DYN_TYPE], copied)
}

/// Passes the value of `node` through `BUILT` or `COPIED`.
pub fn attach(meter: &str, node: &mut IdedExpr) {
    let call = CallExpr { func_name: meter.to_owned(), target: None, args: vec![std::mem::take(node)] };
    node.expr = Expr::Call(call);
}

pub fn start_rule(time: Duration) {
    DEADLINE.set(Some((Instant::now() + time, cpu_time() + time)));
    EXCESS.set(None);
}

pub fn start_evaluation(plan_weight: usize) {
    BYTES_LEFT.set(SPARE_BYTES + COPIES * plan_weight);
}

/// It lasts until the next rule, since `||` and `exists` can swallow the error.
pub fn excess() -> Option<Excess> {
    EXCESS.get()
}

fn built<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    charge(args, false)
}

fn copied<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    charge(args, true)
}

fn charge<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>, is_copied: bool) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    // What is owned is moved, and what is borrowed was there before.
    if excess().is_none() && matches!(value, CowVal::Borrowed(_)) == is_copied {
        match BYTES_LEFT.get().checked_sub(weight(value.as_ref())) {
            Some(left) => BYTES_LEFT.set(left),
            None => EXCESS.set(Some(Excess::Memory)),
        }
    }
    if DEADLINE.get().is_some_and(|(wall, cpu)| Instant::now() > wall && cpu_time() > cpu) {
        EXCESS.set(excess().or(Some(Excess::Time)));
    }
    if excess().is_some() { Err(ExecutionError::InternalError("over the limit".into())) } else { Ok(value) }
}

/// About how many bytes a value takes.
pub fn weight(value: &dyn Val) -> usize {
    let contents = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.iter().map(|(key, value)| weight(key.inner()) + weight(value.as_ref())).sum()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().map(|item| weight(item.as_ref())).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(0, weight)
    } else {
        value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len())
    };
    BYTES_PER_VALUE + contents
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
