//! Turns query text into a document that is valid for one type system.

mod extent;
mod suggest;

use allot_model::{Code, Limits, refuse};
use allot_store::{Error, Result};
use apollo_compiler::ExecutableDocument;
use apollo_compiler::parser::Parser;
use apollo_compiler::validation::{DiagnosticList, Valid};

use crate::{Failure, Response, types::Types};

pub use self::extent::too_deep;

#[derive(derive_more::Deref)]
pub struct Document {
    #[deref]
    valid: Valid<ExecutableDocument>,
    /// About how much memory its operations and their plans take, once the fragments are spread.
    pub spread_bytes: usize,
}

/// One mistake tends to cause many more.
const MAX_FAILURES: usize = 20;
const MAX_MESSAGE_CHARS: usize = 400;

pub fn size(query: &str, limits: &Limits) -> Result<()> {
    if query.len() > limits.max_query_bytes {
        refuse!(
            LimitExceeded,
            "A query may have {} bytes, and this one has {}. Pass large values as variables.",
            limits.max_query_bytes,
            query.len()
        );
    }
    Ok(())
}

/// About how much memory a query's document takes.
pub fn weight(query: &str) -> usize {
    1000 + 40 * query.len()
}

pub fn document(query: &str, types: &Types, limits: &Limits) -> Result<Document, Response> {
    let nesting = extent::max_nesting(limits);
    let mut parser = Parser::new().recursion_limit(nesting);
    let parsed = parser.parse_ast(query, "query");
    if parser.recursion_reached() > nesting {
        return Err(too_deep(limits).into());
    }
    let syntax = parsed.map_err(|invalid| failures(Code::GraphqlParseFailed, &invalid.errors, types))?;
    let spread_bytes = extent::measure(&syntax, limits)?;
    syntax
        .to_executable_validate(&types.schema)
        .map(|valid| Document { valid, spread_bytes })
        .map_err(|invalid| failures(Code::GraphqlValidationFailed, &invalid.errors, types))
}

fn failures(code: Code, diagnostics: &DiagnosticList, types: &Types) -> Response {
    // An unknown field is left out of the document, and so is all that only it uses.
    const ECHOES: [&str; 3] = ["MissingSubselection", "UnusedVariable", "UnusedFragment"];
    let has_unknown = diagnostics.iter().any(|it| it.error.unstable_error_name() == Some("UndefinedField"));
    let causes = diagnostics.iter().filter(|it| {
        !has_unknown || it.error.unstable_error_name().is_none_or(|name| !ECHOES.contains(&name))
    });
    let failures = causes.take(MAX_FAILURES).map(|diagnostic| {
        let error = diagnostic.unstable_to_json_compat();
        let mut message: String = error.message.chars().take(MAX_MESSAGE_CHARS).collect();
        if let Some(meant) = suggest::field(&message, &types.schema) {
            message += &format!(" Did you mean \"{meant}\"?");
        }
        let locations = error.locations.iter().map(|place| (place.line, place.column)).collect();
        Failure { locations, ..Error::new(code, message).into() }
    });
    Response::refused(failures.collect())
}
