//! Sends spans to an OpenTelemetry collector. The SDK reads most `OTEL_*` variables itself.

use allot_store::CONTEXT;
use anyhow::{Context, Result, ensure};
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{
    OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, SpanExporter, WithExportConfig,
    WithHttpConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use tracing::Subscriber;
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};

use super::{Settings, requests::TRACED};

/// None unless a collector is named.
pub fn provider(settings: &Settings) -> Result<Option<SdkTracerProvider>> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let is_named = settings.otlp_endpoint.is_some()
        || variable(OTEL_EXPORTER_OTLP_ENDPOINT).or(variable(OTEL_EXPORTER_OTLP_TRACES_ENDPOINT)).is_some();
    let is = |name, value| variable(name).is_some_and(|given| given.eq_ignore_ascii_case(value));
    if !is_named || is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
        return Ok(None);
    }

    let mut exporter = SpanExporter::builder().with_http();
    if let Some(url) = &settings.otlp_endpoint {
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "--otlp-endpoint must start with http:// or https://"
        );
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/v1/traces");
        // This moves a user and a password from the URL into a header, which the exporter would not do.
        let request = reqwest::Client::builder().build()?.post(format!("{base}/v1/traces")).build()?;
        let headers = request
            .headers()
            .iter()
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        exporter = exporter.with_endpoint(request.url().as_str()).with_headers(headers.collect());
    }
    // Its error would repeat the endpoint, password and all.
    let exporter = exporter.build().ok().context("an OTEL_EXPORTER_OTLP_* variable is not valid")?;
    // Later attributes replace earlier ones.
    let resource = Resource::builder_empty()
        .with_service_name("allot")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)));
    let mut provider =
        SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build());
    if variable("OTEL_TRACES_SAMPLER").is_none() {
        ensure!((0.0..=1.0).contains(&settings.trace_ratio), "--trace-ratio must be from 0 to 1");
        provider = provider
            .with_sampler(Sampler::ParentBased(Sampler::TraceIdRatioBased(settings.trace_ratio).into()));
    }
    Ok(Some(provider.build()))
}

/// Exports the spans of HTTP requests. Log lines stay out of them, since they may name physical collections.
pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(provider: &SdkTracerProvider) -> impl Layer<S> + use<S> {
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("allot"));
    let layer =
        layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
    layer.with_filter(filter_fn(|it| it.target() == CONTEXT && it.name() == TRACED))
}
