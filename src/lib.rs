mod algorithm;
mod audit;
mod backend;
mod fleet;
mod model;
mod trace;
