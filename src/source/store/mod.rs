//! Archives in object stores.

mod blocks;
mod bucket;
#[cfg(feature = "object-stores")]
mod cloud;
#[cfg(feature = "object-stores")]
mod connector;
mod keys;
mod object;
mod url;

pub(super) use keys::UrlTarget;
pub(super) use object::Object;
pub(super) use url::StoreUrl;
pub(crate) use url::is_url;
