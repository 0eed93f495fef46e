//! OpenTelemetry's standard variables. An error names one and never quotes it, since it may hold a key.

use std::{collections::BTreeMap, time::Duration};

use hermes_api::{Error, ErrorKind, Result};
use hermes_http::reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use percent_encoding::percent_decode_str;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    pub url: Url,
    pub encoding: Encoding,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub resource: BTreeMap<String, String>,
}

pub enum Encoding {
    Protobuf,
    Json,
}

impl Settings {
    /// None if no traces are wanted.
    pub fn read(lookup: &dyn Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let get = |name: &str| {
            let value = lookup(name)?.trim().to_owned();
            (!value.is_empty()).then(|| Variable { name: name.into(), value })
        };
        let otlp = |key: &str| {
            get(&format!("OTEL_EXPORTER_OTLP_TRACES_{key}"))
                .or_else(|| get(&format!("OTEL_EXPORTER_OTLP_{key}")))
        };
        let says = |name, word| get(name).is_some_and(|variable| variable.value.eq_ignore_ascii_case(word));
        let disabled = says("OTEL_SDK_DISABLED", "true") || says("OTEL_TRACES_EXPORTER", "none");
        let Some(endpoint) = otlp("ENDPOINT").filter(|_| !disabled) else { return Ok(None) };

        let mut resource = BTreeMap::from([
            ("service.name".into(), "hermes".into()),
            ("service.version".into(), env!("CARGO_PKG_VERSION").into()),
        ]);
        resource.extend(get("OTEL_RESOURCE_ATTRIBUTES").map_or(Ok(Vec::new()), |list| list.pairs())?);
        resource.extend(get("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.value)));
        Ok(Some(Self {
            url: endpoint.url()?,
            encoding: otlp("PROTOCOL").map_or(Ok(Encoding::Protobuf), |protocol| protocol.encoding())?,
            headers: otlp("HEADERS").map_or(Ok(HeaderMap::new()), |list| list.headers())?,
            timeout: otlp("TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), |timeout| timeout.duration())?,
            resource,
        }))
    }
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn url(&self) -> Result<Url> {
        let mut url = (Url::parse(&self.value).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or_else(|| {
            self.wrong("is not an http or https URL", "write it like http://127.0.0.1:4318")
        })?;
        // The variable for all signals is a base; the one for traces is the whole URL.
        if !self.name.contains("TRACES") {
            url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
        }
        Ok(url)
    }

    fn encoding(&self) -> Result<Encoding> {
        let remedy = "set it to http/protobuf or http/json, and use the collector's HTTP port, usually 4318";
        match self.value.to_ascii_lowercase().as_str() {
            "http/protobuf" => Ok(Encoding::Protobuf),
            "http/json" => Ok(Encoding::Json),
            "grpc" => Err(self.wrong("asks for grpc, which Hermes doesn't speak", remedy)),
            _ => Err(self.wrong("names no known protocol", remedy)),
        }
    }

    fn headers(&self) -> Result<HeaderMap> {
        let header = |(name, value): (String, String)| {
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        self.pairs()?.into_iter().map(header).collect::<Option<_>>().ok_or_else(|| {
            self.wrong(
                "can't be sent as HTTP headers",
                "remove any control character, and any space or colon in a name",
            )
        })
    }

    fn duration(&self) -> Result<Duration> {
        match self.value.parse::<u32>() {
            // The specification's way to say "no limit".
            Ok(0) => Ok(Duration::from_millis(u32::MAX.into())),
            Ok(milliseconds) => Ok(Duration::from_millis(milliseconds.into())),
            Err(_) => Err(self.wrong("is not a number of milliseconds", "write it like 10000")),
        }
    }

    fn pairs(&self) -> Result<Vec<(String, String)>> {
        let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let pair = |entry: &str| match entry.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => Ok((decoded(key), decoded(value))),
            _ => Err(self.wrong(
                "has an entry that is not key=value",
                "write it like a=1,b=2, with %2C for a comma in a value",
            )),
        };
        self.value.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect()
    }

    fn wrong(&self, fault: &str, remedy: &str) -> Error {
        Error::new(ErrorKind::Config, format!("{} {fault}", self.name)).remedy(remedy)
    }
}
