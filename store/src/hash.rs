//! The name of a blob, which is made from its content.

use std::{fmt, io};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

/// A git object's id.
pub type ObjectId = [u8; 20];

/// A BLAKE3 hash, or the id that git gives the same content followed by a mark of its kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Hash([u8; 32]);

/// How a name is made. What is named as git names it need not be stored if git holds it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Naming {
    Blake3,
    GitBlob,
    #[serde(rename = "git-tree")]
    GitListing,
}

const BLOB_MARK: [u8; 12] = *b"git blob\0\0\0\0";
const TREE_MARK: [u8; 12] = *b"git tree\0\0\0\0";

impl Naming {
    pub fn hash(self, content: &[u8]) -> Hash {
        let object = |kind: &str| {
            let header = format!("{kind} {}\0", content.len());
            Sha1::new().chain_update(header).chain_update(content).finalize().into()
        };
        match self {
            Self::Blake3 => Hash(blake3::hash(content).into()),
            Self::GitBlob => Hash::of_blob(object("blob")),
            Self::GitListing => Hash::of_tree(object("tree")),
        }
    }
}

impl Hash {
    pub fn of_blob(id: ObjectId) -> Self {
        Self::marked(id, BLOB_MARK)
    }

    pub fn of_tree(id: ObjectId) -> Self {
        Self::marked(id, TREE_MARK)
    }

    fn marked(id: ObjectId, mark: [u8; 12]) -> Self {
        let mut bytes = [0; 32];
        bytes[..20].copy_from_slice(&id);
        bytes[20..].copy_from_slice(&mark);
        Self(bytes)
    }

    pub fn naming(&self) -> Naming {
        match self.0.last_chunk() {
            Some(&BLOB_MARK) => Naming::GitBlob,
            Some(&TREE_MARK) => Naming::GitListing,
            _ => Naming::Blake3,
        }
    }

    /// `None` unless it is named as git names it.
    pub fn object_id(&self) -> Option<&ObjectId> {
        self.0.first_chunk().filter(|_| self.naming() != Naming::Blake3)
    }

    pub fn names(&self, content: &[u8]) -> bool {
        self.naming().hash(content) == *self
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub fn from_hex(text: &str) -> io::Result<Self> {
        blake3::Hash::from_hex(text)
            .map(|hash| Self(hash.into()))
            .map_err(|_| io::Error::other(format!("{text:?} is not a blob's id")))
    }

    pub(crate) fn verified(&self, content: Vec<u8>) -> io::Result<Vec<u8>> {
        match self.names(&content) {
            true => Ok(content),
            false => {
                Err(io::Error::other(format!("the content of blob {self} does not match its name")))
            }
        }
    }
}

impl From<[u8; 32]> for Hash {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_name_starts_with_the_id_that_git_gives() {
        let (blob, tree) = (Naming::GitBlob.hash(b""), Naming::GitListing.hash(b""));
        assert!(blob.to_string().starts_with("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"));
        assert!(tree.to_string().starts_with("4b825dc642cb6eb9a060e54bf8d69288fbee4904"));
        for naming in [Naming::Blake3, Naming::GitBlob, Naming::GitListing] {
            let hash = naming.hash(b"text");
            assert_eq!(Hash::from_hex(&hash.to_string()).unwrap().naming(), naming);
            assert!(hash.names(b"text") && !hash.names(b"other"));
        }
    }
}
