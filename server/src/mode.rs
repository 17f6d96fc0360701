//! Whether a server is `allot dev` or `allot serve`.

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Mode {
    /// Logs are for people, and the playground can ask for tokens.
    Dev,
    Production,
}
