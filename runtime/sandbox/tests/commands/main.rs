//! Real commands in scratch folders, under each Linux backend and each kind of user.

#![cfg(target_os = "linux")]

#[macro_use]
mod lab;

mod builds;
mod files;
mod git;
mod git_guard;
mod harness;
mod limits;
mod monitors;
mod network;
mod spawning;
mod terminals;
mod termination;
mod views;
