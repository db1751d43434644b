//! Goals, schedules and budgets.

mod budget;
pub mod goal;
mod schedule;
