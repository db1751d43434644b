//! Where a store is: a bucket, and a folder in it.

use std::{fmt, str::FromStr};

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub(crate) bucket: String,
    /// It is empty, or ends in a slash.
    pub(crate) folder: String,
}

impl FromStr for Address {
    /// An error does not quote what was given, which may hold a key.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let place = match text.trim().split_once("://") {
            Some((scheme, place)) if scheme.eq_ignore_ascii_case("s3") => place,
            _ => {
                return Err(
                    "a store is written as s3://BUCKET or s3://BUCKET/FOLDER; for another \
                            service than Amazon's, put its address in AWS_ENDPOINT_URL"
                        .into(),
                );
            }
        };
        let (bucket, folder) = place.split_once('/').unwrap_or((place, ""));
        let folders = folder.split('/').filter(|part| !part.is_empty());
        let is_plain = |part: &str| {
            let is_fit = |c: char| c.is_ascii_alphanumeric() || "-_.=".contains(c);
            part.chars().all(is_fit) && part.chars().any(|c| c != '.')
        };
        if !is_plain(bucket) || !folders.clone().all(is_plain) {
            return Err(
                "a store's bucket and folders are named with letters, digits, '-', '_', '=' \
                        and '.'; its keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    .into(),
            );
        }
        Ok(Self { bucket: bucket.into(), folder: folders.flat_map(|part| [part, "/"]).collect() })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("s3://{}/{}", self.bucket, self.folder).trim_end_matches('/'))
    }
}
