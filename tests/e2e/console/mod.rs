//! The web console, and what serves it.

mod browser;
mod routes;
mod serving;
mod sessions;
