//! The program as users run it, with real Redis, nginx and Chromium. `tests/run.sh` installs them.

mod bad_input;
mod compatibility;
mod docs;
mod export;
mod files;
mod lessons;
mod live;
mod logs;
mod nginx;
mod nginx_differential;
mod nginx_policy;
mod nothing_lost;
mod page;
mod policy_errors;
mod redis;
mod redis_faults;
mod rule_studies;
mod rules;
mod run;
mod scale;
mod study;
mod support;
mod timelines;
mod verify_log;
mod verify_program;
mod verify_server;
