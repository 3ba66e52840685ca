//! Tests of the real binary with real components. Only the model is scripted.

mod support;

mod bad_components;
mod churn;
mod code_mode;
mod commands;
mod compaction;
mod config;
mod containment;
mod demo;
mod durability;
mod events;
mod fibers;
mod files;
mod goals;
mod http;
mod models;
mod ordinary_work;
mod permissions;
mod reload;
mod repeats;
mod run;
mod scripting;
mod schedules;
mod search;
mod sessions;
mod shell;
mod spill;
mod subagents;
mod swap;
mod titles;
mod turns;
mod wasi;
mod workflows;
