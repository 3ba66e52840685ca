//! Tests of the real binary with real components. Only the model is scripted.

mod support;

mod bad_components;
mod containment;
mod demo;
mod files;
mod http;
mod models;
mod ordinary_work;
mod permissions;
mod run;
mod search;
mod sessions;
mod shell;
mod spill;
mod churn;
mod config;
mod events;
mod fibers;
mod reload;
mod swap;
mod turns;
mod wasi;
