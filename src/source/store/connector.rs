//! The HTTP client that the object_store crate is given.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use reqwest::StatusCode;
use reqwest::header::CONTENT_RANGE;

/// Some servers, such as rclone's, send a part of an object with status 200 where 206 belongs. The
/// crate would refuse that, though it goes on to check that the part is the one that it asked for.
#[derive(Debug)]
pub(super) struct RangeConnector;

impl HttpConnector for RangeConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // It fails only if the program has chosen a provider already.
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is small to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(HttpClient::new(RangeService(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct RangeService(HttpClient);

#[async_trait]
impl HttpService for RangeService {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut response = self.0.execute(request).await?;
        if response.status() == StatusCode::OK && response.headers().contains_key(CONTENT_RANGE) {
            *response.status_mut() = StatusCode::PARTIAL_CONTENT;
        }
        Ok(response)
    }
}
