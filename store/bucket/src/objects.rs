//! Requests to the bucket, as calls that block. They run on a thread of their own, which starts with the first.

use std::{
    ops::Range,
    sync::{Arc, OnceLock, mpsc},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use dsh_records::StoreError;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{
    Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
    UpdateVersion,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key},
    client::ClientConfigKey,
    path::Path,
};
use tokio::{runtime, time::timeout};

use crate::{Address, Result};

/// How many requests are open at once.
const WIDTH: usize = 32;
/// How long the store may stay silent in a request.
const PATIENCE: Duration = Duration::from_secs(15);
/// An upload gets one more second for each so many bytes.
const SLOWEST_BYTES: usize = 100 << 10;

pub struct Objects {
    address: Address,
    client: OnceLock<Result<(runtime::Handle, Arc<AmazonS3>), String>>,
}

/// What is known of an object.
#[derive(Clone)]
pub struct Facts {
    /// The key is relative to the store's folder.
    pub key: String,
    pub size: u64,
    pub version: Option<String>,
    /// When it was written, by the store's clock.
    pub written: SystemTime,
}

pub type Object = (Vec<u8>, Facts);

pub enum Condition {
    None,
    Absent,
    Version(Option<String>),
}

fn connect(bucket: &str) -> Result<(runtime::Handle, Arc<AmazonS3>), String> {
    #[allow(deprecated, reason = "aws-lc, the alternative, takes minutes to build")]
    // This fails only if it has been done before.
    rustls::crypto::ring::default_provider().install_default().ok();
    let retry = RetryConfig { max_retries: 2, retry_timeout: PATIENCE, ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
    let endpoint =
        [Key::S3Endpoint, Key::Endpoint].iter().find_map(|it| builder.get_config_value(it));
    match endpoint {
        Some(it) if it.starts_with("http://") => {
            // Reading the system's certificates takes longer than a request does.
            let needs_none = builder.get_config_value(&Key::AccessKeyId).is_some().to_string();
            builder = builder
                .with_allow_http(true)
                .with_config(Key::Client(ClientConfigKey::NoSystemCertificates), needs_none);
        }
        Some(it) if !it.starts_with("https://") => {
            return Err("AWS_ENDPOINT_URL should start with https:// or http://".into());
        }
        _ => {}
    }
    // Each kind of request has a limit of its own below, since an object can have any size.
    let builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), "1day");
    let client = builder.build().map_err(|error| error.to_string())?;
    let start = || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let serve = move || runtime.block_on(std::future::pending::<()>());
        std::thread::Builder::new().name("bucket".into()).spawn(serve).map(|_| handle)
    };
    Ok((start().map_err(|error| error.to_string())?, client.into()))
}

async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let silent = |_| Error::Generic { store: "S3", source: "it does not answer".into() };
    timeout(time, work).await.map_err(silent)?
}

async fn get(
    client: &AmazonS3,
    path: &Path,
    range: Option<Range<u64>>,
) -> Result<Option<(Vec<u8>, ObjectMeta)>, Error> {
    let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
    let found = match within(PATIENCE, client.get_opts(path, options)).await {
        Err(error @ Error::NotFound { .. }) if !error.to_string().contains("NoSuchBucket") => {
            return Ok(None);
        }
        found => found?,
    };
    let (meta, mut content, mut parts) = (found.meta.clone(), Vec::new(), found.into_stream());
    while let Some(part) = within(PATIENCE, parts.try_next()).await? {
        content.extend_from_slice(&part);
    }
    Ok(Some((content, meta)))
}

impl Objects {
    pub fn new(address: Address) -> Self {
        Self { address, client: OnceLock::new() }
    }

    fn path(&self, key: &str) -> Path {
        format!("{}{key}", self.address.folder).into()
    }

    fn facts(&self, meta: ObjectMeta) -> Facts {
        let key = meta.location.as_ref().strip_prefix(&self.address.folder).unwrap_or_default();
        Facts {
            key: key.into(),
            size: meta.size,
            version: meta.e_tag,
            written: meta.last_modified.into(),
        }
    }

    /// The error for a fault that no waiting will mend.
    pub fn unfit(&self, detail: impl Into<String>) -> StoreError {
        StoreError::Io { path: format!("the store {}", self.address), detail: detail.into() }
    }

    /// Picks the reason out of the library's error, whose own text has the whole answer and may repeat a key.
    fn explain(&self, error: &Error) -> StoreError {
        let text = error.to_string();
        let between = |open: &str, close: &str| Some(text.split_once(open)?.1.split_once(close)?.0);
        let status = between("status code: ", ":");
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
        let detail = match (between("<Code>", "<"), between("<Message>", "<"), status) {
            (Some(code), Some(message), _) => format!("{message} ({code})"),
            (_, _, Some(status)) => format!("it answers {status}"),
            _ => causes.last().map(ToString::to_string).unwrap_or_default(),
        };
        let is_final = |status: &str| {
            (status.starts_with(['3', '4']) || status.starts_with("501"))
                && !["408", "409", "429"].iter().any(|it| status.starts_with(it))
        };
        if text.contains("/latest/api/token") {
            self.unfit("there are no keys for it; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        } else if status.is_some_and(is_final)
            || text.contains("redirect")
            || !matches!(error, Error::Generic { .. })
        {
            self.unfit(detail)
        } else {
            StoreError::Unreachable { address: self.address.to_string(), detail }
        }
    }

    fn run<T: Send + 'static, F>(&self, work: impl FnOnce(Arc<AmazonS3>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let connected = self.client.get_or_init(|| connect(&self.address.bucket));
        let (runtime, client) = connected.as_ref().map_err(|error| self.unfit(error))?;
        let ((done, outcome), work) = (mpsc::channel(), work(client.clone()));
        runtime.spawn(async move { done.send(work.await).ok() });
        let outcome = outcome.recv().map_err(|_| {
            self.unfit("no request can be made with the AWS_ variables as they are")
        })?;
        outcome.map_err(|error| self.explain(&error))
    }

    /// Gives the new version, or `None` if the condition does not hold.
    pub fn put(
        &self,
        key: &str,
        content: Bytes,
        condition: Condition,
    ) -> Result<Option<Option<String>>> {
        let mode = match condition {
            Condition::None => PutMode::Overwrite,
            Condition::Absent => PutMode::Create,
            Condition::Version(e_tag) => PutMode::Update(UpdateVersion { e_tag, version: None }),
        };
        let time = PATIENCE + Duration::from_secs((content.len() / SLOWEST_BYTES) as u64);
        let path = self.path(key);
        self.run(|client| async move {
            match within(time, client.put_opts(&path, content.into(), mode.into())).await {
                Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(None),
                done => Ok(Some(done?.e_tag)),
            }
        })
    }

    pub fn get(&self, key: &str) -> Result<Option<Object>> {
        Ok(self.get_all([(key.into(), None)])?.pop().flatten())
    }

    /// Fetches each object, or the given range of it, and keeps their order.
    pub fn get_all(
        &self,
        wanted: impl IntoIterator<Item = (String, Option<Range<u64>>)>,
    ) -> Result<Vec<Option<Object>>> {
        let wanted: Vec<_> =
            wanted.into_iter().map(|(key, range)| (self.path(&key), range)).collect();
        let found: Vec<_> = self.run(|client| {
            let one = move |(path, range)| {
                let client = client.clone();
                async move { get(&client, &path, range).await }
            };
            stream::iter(wanted).map(one).buffered(WIDTH).try_collect()
        })?;
        Ok(found
            .into_iter()
            .map(|it| it.map(|(content, meta)| (content, self.facts(meta))))
            .collect())
    }

    /// The objects beneath a folder whose keys come after `after`.
    pub fn list(&self, folder: &str, after: Option<&str>) -> Result<Vec<Facts>> {
        let (folder, after) = (self.path(folder), after.map(|key| self.path(key)));
        let found = self.run(|client| async move {
            let mut all = match &after {
                Some(after) => client.list_with_offset(Some(&folder), after),
                None => client.list(Some(&folder)),
            };
            let mut found = Vec::new();
            while let Some(meta) = within(PATIENCE, all.try_next()).await? {
                found.push(meta);
            }
            Ok(found)
        })?;
        Ok(found.into_iter().map(|meta| self.facts(meta)).collect())
    }

    /// The names of the folders in a folder.
    pub fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let path = self.path(folder);
        let found = self.run(|client| async move {
            within(PATIENCE * 20, client.list_with_delimiter(Some(&path))).await
        })?;
        Ok(found.common_prefixes.iter().filter_map(|it| Some(it.filename()?.into())).collect())
    }

    /// Copies each object from the first key to the second, without fetching it.
    pub fn copy_all(&self, pairs: &[(String, String)]) -> Result<()> {
        let pairs: Vec<_> =
            pairs.iter().map(|(from, to)| (self.path(from), self.path(to))).collect();
        self.run(|client| {
            stream::iter(pairs).map(Ok).try_for_each_concurrent(WIDTH, move |(from, to)| {
                let client = client.clone();
                async move { within(PATIENCE * 4, client.copy(&from, &to)).await }
            })
        })
    }

    pub fn delete_all<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let paths: Vec<_> = keys.into_iter().map(|key| Ok(self.path(key))).collect();
        self.run(|client| async move {
            let mut deleted = client.delete_stream(stream::iter(paths).boxed());
            while within(PATIENCE * 4, deleted.try_next()).await?.is_some() {}
            Ok(())
        })
    }
}
