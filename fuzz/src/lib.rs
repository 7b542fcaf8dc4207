//! The host's parsers, compiled from its own files: they are private there, and it links Wasmtime.

#[path = "../../host/src/pg/conninfo.rs"]
pub mod conninfo;
#[path = "../../host/src/evidence/mod.rs"]
pub mod evidence;
#[path = "../../host/src/pgoutput/mod.rs"]
pub mod pgoutput;
#[path = "../../host/src/pipeline/recording.rs"]
#[expect(clippy::should_implement_trait, reason = "it fires only here, where `Lines` is exported")]
pub mod recording;
#[path = "../../host/src/text.rs"]
pub mod text;

pub mod round_trip;
