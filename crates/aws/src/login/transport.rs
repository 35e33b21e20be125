//! The way to AWS: endpoints, a proxy, and the authorities that are trusted.

use std::collections::BTreeMap;
use std::path::Path;

use aws_config::SdkConfig;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{self, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use driftscope_model::access::{Access, Route};
use driftscope_model::cloud::Failure;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::files::{self, Profiles};
use super::{refusal, variable};

/// The variables that Terraform took endpoints from before the SDKs had their own, which outrank them.
const OLD_VARIABLES: [(&str, &str, &str); 3] = [
    ("S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL_S3"),
    ("STS", "AWS_STS_ENDPOINT", "AWS_ENDPOINT_URL_STS"),
    (
        "DynamoDB",
        "AWS_DYNAMODB_ENDPOINT",
        "AWS_ENDPOINT_URL_DYNAMODB",
    ),
];

/// Each client asks this for its endpoint.
#[derive(Debug)]
struct Endpoints {
    own: BTreeMap<&'static str, String>,
    otherwise: SdkConfig,
}

impl LoadServiceConfig for Endpoints {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        match self.own.get(key.service_id()) {
            Some(url) if key.profile() == "endpoint_url" => Some(with_scheme(url)),
            _ => self.otherwise.service_config()?.load_config(key),
        }
    }
}

pub fn with_scheme(endpoint: &str) -> String {
    if endpoint.contains("://") {
        endpoint.to_owned()
    } else {
        format!("https://{endpoint}")
    }
}

pub fn with_endpoints(config: SdkConfig, route: &Route) -> SdkConfig {
    let inherited = OLD_VARIABLES
        .into_iter()
        .filter(|(_, _, new)| variable(new).is_none())
        .filter_map(|(service, old, _)| Some((service, variable(old)?)));
    let endpoints = Endpoints {
        own: inherited.chain(route.endpoints.clone()).collect(),
        otherwise: config.clone(),
    };
    config.into_builder().service_config(endpoints).build()
}

/// As in Terraform, the bundle takes the place of the system's authorities.
fn trusting(bundle: &Path) -> Result<TlsContext, Failure> {
    let text = files::read("the CA bundle", bundle)?;
    // The SDK panics at a certificate that it cannot use.
    let mut roots = rustls::RootCertStore::empty();
    let is_sound = CertificateDer::pem_slice_iter(text.as_bytes())
        .all(|certificate| certificate.is_ok_and(|certificate| roots.add(certificate).is_ok()));
    let store = TrustStore::empty().with_pem_certificate(text);
    let context = TlsContext::builder().with_trust_store(store).build().ok();
    context
        .filter(|_| is_sound && !roots.is_empty())
        .ok_or_else(|| {
            refusal(format!(
                "the CA bundle {} is not a list of PEM certificates",
                bundle.display()
            ))
        })
}

fn proxy(route: &Route) -> Result<ProxyConfig, Failure> {
    let either = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
    let url = match (&route.proxy, &route.no_proxy) {
        (None, None) => return Ok(ProxyConfig::from_env()),
        (Some(url), _) => url.reveal().to_owned(),
        (None, Some(_)) => either("HTTPS_PROXY").unwrap_or_default(),
    };
    if url.is_empty() {
        return Ok(ProxyConfig::disabled());
    }
    let proxy = ProxyConfig::all(url).map_err(|_| refusal("the proxy's address is not a URL"))?;
    let exempt = route.no_proxy.clone().or_else(|| either("NO_PROXY"));
    Ok(proxy.no_proxy(exempt.unwrap_or_default()))
}

/// `None` where the SDK's own client will do.
pub fn client(access: &Access, profiles: &Profiles) -> Result<Option<SharedHttpClient>, Failure> {
    let route = &access.route;
    let inherited = || variable("AWS_CA_BUNDLE").or(profiles.setting("ca_bundle").map(Into::into));
    let bundle = match &route.ca_bundle {
        Some(path) => Some(files::locate(access, path)),
        None => inherited().map(|path| files::locate(&Access::default(), &path)),
    };
    if bundle.is_none() && route.proxy.is_none() && route.no_proxy.is_none() {
        return Ok(None);
    }
    let trust = bundle.as_deref().map(trusting).transpose()?;
    let (trust, proxy) = (trust.unwrap_or_default(), proxy(route)?);
    let client = Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = Connector::builder()
            .tls_provider(tls::Provider::Rustls(CryptoMode::AwsLc))
            .tls_context(trust.clone())
            .proxy_config(proxy.clone());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.build()
    });
    Ok(Some(client))
}
