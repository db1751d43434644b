//! The sandbox, on each kind of system that it has to work on.

mod doctor;
mod everyday;
mod files;
mod git;
mod home;
mod hosts;
mod network;
mod processes;
mod site;
mod spare;
