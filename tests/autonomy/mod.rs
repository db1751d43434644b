//! Goals, schedules and budgets.

mod budget;
mod goal;
mod schedule;
