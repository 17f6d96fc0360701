//! The version of a split.

use bson::RawDocument;

use crate::Result;

/// Which fold last wrote a document. The stamp of a month's head is that of the whole month.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Stamp {
    /// A random number, new each time that the month starts from nothing. A split with another number than its head's
    /// is ignored.
    pub born: i64,
    pub version: i64,
}

impl Stamp {
    pub fn read(document: &RawDocument) -> Result<Self> {
        Ok(Self { born: document.get_i64("born")?, version: document.get_i64("version")? })
    }

    /// Whether `later` is the same month after more folds.
    pub fn precedes(self, later: Self) -> bool {
        self.born == later.born && self.version < later.version
    }

    pub fn after(last: Option<Self>) -> Self {
        match last {
            Some(Self { born, version }) => Self { born, version: version + 1 },
            None => Self { born: rand::random(), version: 1 },
        }
    }
}
