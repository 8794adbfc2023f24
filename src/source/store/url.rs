//! `s3://bucket/key`, `gs://bucket/key` and `az://container/key`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::source::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provider {
    S3,
    Google,
    Azure,
}

const SCHEMES: [(&str, Provider); 3] =
    [("s3", Provider::S3), ("gs", Provider::Google), ("az", Provider::Azure)];

/// As in the stores' own tools, the key is taken as it is written, with no percent-decoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::source) struct StoreUrl {
    pub(super) service: Provider,
    pub(super) bucket: String,
    pub(super) key: String,
}

/// Whether it starts with a scheme, known or not.
pub(crate) fn is_url(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    let scheme_len = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    scheme_len > 0 && bytes[scheme_len..].starts_with(b"://")
}

impl StoreUrl {
    /// `None` for a path on disk. An error never repeats the URL, which may hold a password.
    pub(in crate::source) fn parse(path: &Path) -> Result<Option<Self>, Error> {
        if !is_url(path) {
            return Ok(None);
        }
        let text = path.to_string_lossy();
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let refuse = |cause| Error::Url { scheme: scheme.to_owned(), cause };
        let known = SCHEMES.iter().find(|(known, _)| scheme.eq_ignore_ascii_case(known));
        let &(_, service) = known.ok_or_else(|| {
            refuse("walscan reads s3://, gs:// and az://, and other stores with --restore-command")
        })?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if bucket.is_empty() || !bucket.bytes().all(is_name) || key.contains('?') {
            return Err(refuse(
                "it must be just a bucket and a key; credentials and the endpoint go in the environment",
            ));
        }
        Ok(Some(Self { service, bucket: bucket.to_owned(), key: key.to_owned() }))
    }

    /// What comes before the key.
    pub(super) fn root(&self) -> String {
        let scheme = SCHEMES.iter().find(|(_, service)| *service == self.service);
        format!("{}://{}/", scheme.map_or("", |(scheme, _)| scheme), self.bucket)
    }

    /// What the keys below it start with.
    pub(super) fn prefix(&self) -> String {
        match self.key.trim_end_matches('/') {
            "" => String::new(),
            folder => format!("{folder}/"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_bucket_and_a_literal_key() {
        let parse = |text: &str| StoreUrl::parse(Path::new(text));
        let url = parse("gs://my.bucket/a b/%41//").unwrap().unwrap();
        assert_eq!([url.root(), url.prefix()], ["gs://my.bucket/", "a b/%41/"]);
        assert_eq!(parse("az://wal").unwrap().unwrap().prefix(), "");
        assert_eq!(parse("./s3://wal").unwrap(), None);
        for text in ["s3://", "s3://id:sesame@wal/x", "az://wal/x?sig=sesame", "https://sesame@x"] {
            assert!(!parse(text).unwrap_err().to_string().contains("sesame"), "{text}");
        }
    }
}
