//! The lines that are not records.

pub const HEAD: &str = "head";
pub const RECEIPT: &str = "receipt";

/// The `type` of a line, which may be neither a record nor JSON.
pub fn type_of(line: &str) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Typed {
        r#type: String,
    }
    serde_json::from_str::<Typed>(line).ok().map(|it| it.r#type)
}
