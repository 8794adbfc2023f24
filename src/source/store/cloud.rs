//! [`Bucket`] by the object_store crate, which brings the credentials and the retries.

use std::error::Error as StdError;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{ClientOptions, GetOptions, ObjectMeta, ObjectStore, RetryError};
use tokio::runtime::Runtime;

use super::bucket::{Bucket, BucketEntry, ListPage, ListRequest};
use super::connector::RangeConnector;
use super::url::Provider;
use crate::source::codec::ByteStream;
use crate::source::error::{FetchFailure, ReadError};
use crate::source::secrets;

/// A reply that stalls for this long is asked for again. One that keeps coming may take any time.
const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// The crate retries a request and resumes a download, but gives up on a listing that is cut short.
const LISTING_TRIES: usize = 5;
/// They only move bytes, and decrypt them.
const NETWORK_THREADS: usize = 4;

const TRY_AGAIN: &str = "it was retried; run again when the store is reachable and well";

trait Client: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Client for T {}

struct Cloud(Arc<dyn Client>);

/// The client's own form may show its keys.
impl std::fmt::Debug for Cloud {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Cloud")
    }
}

pub(super) fn connect(service: Provider, name: &str) -> Result<Arc<dyn Bucket>, FetchFailure> {
    let build = || -> object_store::Result<Arc<dyn Client>> {
        Ok(match service {
            Provider::S3 => {
                let builder = AmazonS3Builder::from_env()
                    .with_bucket_name(name)
                    .with_http_connector(RangeConnector);
                Arc::new(builder.with_client_options(client_options("AWS_")).build()?)
            }
            Provider::Google => {
                let builder = GoogleCloudStorageBuilder::from_env()
                    .with_bucket_name(name)
                    .with_http_connector(RangeConnector);
                Arc::new(builder.with_client_options(client_options("GOOGLE_")).build()?)
            }
            Provider::Azure => {
                let builder = MicrosoftAzureBuilder::from_env()
                    .with_container_name(name)
                    .with_http_connector(RangeConnector);
                Arc::new(builder.with_client_options(client_options("AZURE_")).build()?)
            }
        })
    };
    match build() {
        Ok(client) => Ok(Arc::new(Cloud(client))),
        Err(error) => Err(failure(&error.to_string(), "check the store's environment variables")),
    }
}

/// Ours, and then what the variables that start with `prefix` say.
fn client_options(prefix: &str) -> ClientOptions {
    let mut options = ClientOptions::new().with_timeout_disabled().with_read_timeout(READ_TIMEOUT);
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        Some((name.to_str()?.strip_prefix(prefix)?.to_ascii_lowercase(), value.into_string().ok()?))
    });
    let variables: Vec<_> = variables.collect();
    // As in the stores' own tools, an endpoint that is written without TLS is used without it.
    options = options.with_allow_http(variables.iter().any(|(_, url)| url.starts_with("http://")));
    let settings =
        variables.into_iter().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
    settings.fold(options, |options, (key, value)| options.with_config(key, value))
}

/// Waits on a channel and not in the runtime, so that the caller may be in a runtime of its own.
fn run<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T, FetchFailure> {
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(NETWORK_THREADS).enable_all().build()
    });
    let runtime = RUNTIME.as_ref().map_err(|error| {
        failure(&format!("cannot start the network threads: {error}"), "raise the process's limits")
    })?;
    let (sender, receiver) = mpsc::sync_channel(1);
    runtime.spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().map_err(|_| {
        failure("the request could not be made", "check the store's environment variables")
    })
}

impl Cloud {
    fn request(
        &self,
        key: &str,
        options: GetOptions,
    ) -> Result<object_store::Result<object_store::GetResult>, FetchFailure> {
        let (client, key) = (Arc::clone(&self.0), Key::parse(key));
        run(async move { client.get_opts(&key?, options).await })
    }
}

impl Bucket for Cloud {
    fn list(&self, request: &ListRequest) -> Result<ListPage, FetchFailure> {
        let options = PaginatedListOptions {
            offset: request.after.clone().filter(|_| request.token.is_none()),
            delimiter: request.is_shallow.then_some("/".into()),
            max_keys: request.max_keys,
            page_token: request.token.clone(),
            ..PaginatedListOptions::default()
        };
        let mut tries = 0;
        loop {
            tries += 1;
            let (client, options) = (Arc::clone(&self.0), options.clone());
            let prefix = Some(request.prefix.clone()).filter(|prefix| !prefix.is_empty());
            match run(async move { client.list_paginated(prefix.as_deref(), options).await })? {
                Ok(page) => {
                    let entries = page.result.objects.into_iter().map(entry).collect();
                    let token = page.page_token.filter(|token| !token.is_empty());
                    return Ok(ListPage { entries, token });
                }
                Err(error) if tries < LISTING_TRIES && cause::<RetryError>(&error).is_none() => {}
                Err(error) => return Err(explain(&error)),
            }
        }
    }

    fn head(&self, key: &str) -> Result<Option<BucketEntry>, FetchFailure> {
        match self.request(key, GetOptions::new().with_head(true))? {
            Ok(found) => Ok(Some(entry(found.meta))),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(explain(&error)),
        }
    }

    fn get(
        &self,
        listed: &BucketEntry,
        range: Option<Range<u64>>,
    ) -> Result<ByteStream, FetchFailure> {
        let is_a_part = range.is_some();
        let reply = self.request(&listed.key, GetOptions::new().with_range(range))?;
        let reply = reply.map_err(|error| explain(&error))?;
        let found = entry(reply.meta.clone());
        let has_changed = found.len != listed.len
            || found.etag.zip(listed.etag.as_ref()).is_some_and(|(now, then)| now != *then);
        // Parts of two versions must never be joined.
        if is_a_part && has_changed {
            return Err(failure("it was replaced while it was being read", "run again"));
        }
        let unread = reply.range.end - reply.range.start;
        let body = reply.into_stream().map(|piece| piece.map(Vec::from)).boxed();
        Ok(Box::new(Download { body: Some(body), piece: Cursor::default(), unread }))
    }
}

fn entry(meta: ObjectMeta) -> BucketEntry {
    let etag = meta.e_tag.map(|etag| etag.trim_matches('"').to_owned());
    BucketEntry {
        key: meta.location.into(),
        len: meta.size,
        modified: meta.last_modified.into(),
        etag: etag.filter(|etag| !etag.is_empty()),
    }
}

struct Download {
    /// `None` once it has ended or failed.
    body: Option<BoxStream<'static, object_store::Result<Vec<u8>>>>,
    piece: Cursor<Vec<u8>>,
    /// What is yet to arrive.
    unread: u64,
}

impl Download {
    fn receive(&mut self) -> Result<(), FetchFailure> {
        let cut_short = || failure("the reply was cut short", TRY_AGAIN);
        let mut body = self.body.take().ok_or_else(cut_short)?;
        let (piece, body) = run(async move { (body.next().await, body) })?;
        let piece = piece.ok_or_else(cut_short)?.map_err(|error| explain(&error))?;
        self.unread = self.unread.saturating_sub(piece.len() as u64);
        (self.piece, self.body) = (Cursor::new(piece), Some(body));
        Ok(())
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64 && self.unread > 0 {
            self.receive().map_err(ReadError::Fetch)?;
        }
        self.piece.read(buffer)
    }
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |&error| error.source())
}

fn cause<T: StdError + 'static>(error: &object_store::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// The crate's own text has the whole URL and the reply, either of which may hold a signature.
fn explain(error: &object_store::Error) -> FetchFailure {
    if let Some(request) = cause::<RetryError>(error)
        && let Some(status) = request.status()
    {
        let code = request.body().and_then(|xml| xml.split_once("<Code>")?.1.split_once('<'));
        let code = code.map(|(code, _)| format!(" ({code:.60})")).unwrap_or_default();
        let remedy = match status.as_u16() {
            401 | 403 => {
                "check the credentials in the environment, which must allow listing and reading"
            }
            404 => "check the URL, and that the archive's retention is not removing these files",
            429 | 503 => "it was retried; run again when the store is less busy",
            500.. | 408 => TRY_AGAIN,
            _ => "check the URL, and the region and endpoint in the environment",
        };
        return failure(&format!("the store answered {status}{code}"), remedy);
    }
    let root = causes(error).last().map(ToString::to_string).unwrap_or_default();
    match cause::<HttpError>(error).map(HttpError::kind) {
        Some(HttpErrorKind::Connect | HttpErrorKind::InvalidRequest) => failure(
            &format!("cannot connect: {root}"),
            "check the network, and the endpoint and credentials in the environment",
        ),
        Some(HttpErrorKind::Timeout) => failure(
            "the request timed out",
            "it was retried; check the network, and the endpoint and credentials in the environment",
        ),
        Some(_) => failure(&format!("the reply was cut short: {root}"), TRY_AGAIN),
        None => failure(&root, "check the URL, and the region and endpoint in the environment"),
    }
}

fn failure(cause: &str, remedy: &'static str) -> FetchFailure {
    FetchFailure { cause: secrets::hide(cause, &[]), remedy }
}
