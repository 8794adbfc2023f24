//! The kinds of change, and sets of them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    Insert,
    Update,
    Delete,
    Truncate,
    Message,
}

impl ChangeKind {
    /// In the order of their discriminants.
    pub(crate) const ALL: [Self; 5] =
        [Self::Insert, Self::Update, Self::Delete, Self::Truncate, Self::Message];

    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Truncate => "TRUNCATE",
            Self::Message => "MESSAGE",
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct ChangeKinds: u8 {
        const INSERT = 1 << ChangeKind::Insert as u8;
        const UPDATE = 1 << ChangeKind::Update as u8;
        const DELETE = 1 << ChangeKind::Delete as u8;
        const TRUNCATE = 1 << ChangeKind::Truncate as u8;
        const MESSAGE = 1 << ChangeKind::Message as u8;
    }
}

impl ChangeKinds {
    #[inline]
    pub(crate) fn has(self, operation: ChangeKind) -> bool {
        self.contains(operation.into())
    }
}

impl From<ChangeKind> for ChangeKinds {
    #[inline]
    fn from(operation: ChangeKind) -> Self {
        Self::from_bits_retain(1 << operation as u8)
    }
}

impl FromIterator<ChangeKind> for ChangeKinds {
    fn from_iter<I: IntoIterator<Item = ChangeKind>>(operations: I) -> Self {
        operations.into_iter().map(Self::from).collect()
    }
}
