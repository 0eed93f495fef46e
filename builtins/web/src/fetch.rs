//! The tool `fetch`: a page as text, a part at a time.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use hermes_api::{Error, ErrorKind, Result, Tool, text::excerpt};
use hermes_builtin_kit::{Effect, refusal, spec, tool};
use hermes_config::{Config, Definition, Problem};
use hermes_http::reqwest::header;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::{
    TIMEOUT,
    body::{self, aside},
    document::ContentType,
    download::{Downloader, proxy_url},
    guard::{Guard, Permit, typed_url},
};

/// Long pages are kept, so that their parts fit together and cost one download.
const PAGES_KEPT: usize = 4;
const KEPT_FOR: Duration = Duration::from_secs(600);
/// What the line that names the next offset may take of a result.
const FOOTER: usize = 100;

pub struct Fetch {
    downloader: Downloader,
    timeout: Duration,
    page_bytes: usize,
    kept: Mutex<VecDeque<(Url, Instant, Arc<str>)>>,
}

#[derive(Deserialize)]
struct Arguments {
    url: String,
    #[serde(default)]
    offset: usize,
}

impl Fetch {
    pub fn new(agent: &Definition) -> Result<Self, Problem> {
        let Config { fetch, task, .. } = &agent.config;
        let permits = fetch.allow.iter().enumerate().map(|(index, entry)| {
            Permit::parse(entry).ok_or_else(|| {
                agent.problem(
                    &format!("/fetch/allow/{index}"),
                    "this entry of `fetch.allow` is no host, address or network",
                    "write it like nas.lan, \"*.corp.example\", localhost:8080 or 10.0.0.0/8, with no path",
                )
            })
        });
        let proxy = fetch.proxy.as_deref().map(|text| {
            let remedy = "write it like http://127.0.0.1:7890 or socks5://127.0.0.1:1080";
            proxy_url(text)
                .ok_or_else(|| agent.problem("/fetch/proxy", "`fetch.proxy` is no proxy's URL", remedy))
        });
        let guard = Guard { permits: permits.collect::<Result<_, _>>()?, has_proxy: proxy.is_some() };
        Ok(Self {
            downloader: Downloader { guard, proxy: proxy.transpose()? },
            timeout: fetch.timeout.map_or(TIMEOUT, Into::into),
            page_bytes: fetch.page_bytes.min(task.max_result_bytes - FOOTER),
            kept: Mutex::default(),
        })
    }

    pub fn tool(self) -> Arc<dyn Tool> {
        let properties = json!({"url": {"type": "string"}, "offset": {"type": "integer"}});
        let spec = spec("fetch", "Read a web page as text.", Effect::Reads, properties, &["url"]);
        tool(spec, &Arc::new(self), async |fetch, Arguments { url, offset }, _| {
            fetch.part(&url, offset).await
        })
    }

    async fn part(&self, url: &str, offset: usize) -> Result<String> {
        let url = typed_url(url)?;
        let text = match self.recall(&url).filter(|_| offset > 0) {
            Some(text) => text,
            None => self.keep(url.clone(), self.read(url).await?.into()),
        };
        let whole = text.len();
        if offset >= whole {
            return Err(refusal(format!("the page ends at offset {whole}; there is no more")));
        }
        let rest = &text[text.floor_char_boundary(offset)..];
        if rest.len() <= self.page_bytes {
            return Ok(rest.to_owned());
        }
        let most = rest.floor_char_boundary(self.page_bytes);
        let length = rest[..most].rfind('\n').filter(|&end| end > most / 2).map_or(most, |end| end + 1);
        let next = whole - rest.len() + length;
        Ok(format!(
            "{}\n[{next} of {whole} bytes read. For more, fetch again with offset={next}]",
            &rest[..length]
        ))
    }

    async fn read(&self, url: Url) -> Result<String> {
        let deadline = Instant::now() + self.timeout;
        let response = timeout_at(deadline, self.downloader.open(url.clone())).await.map_err(|_| {
            let (seconds, advice) = (self.timeout.as_secs_f32(), self.downloader.advice());
            Error::new(
                ErrorKind::Timeout,
                format!("there was no answer in {seconds} s{advice}; try another source"),
            )
        })??;
        let (status, place) = (response.status(), response.url().clone());
        let kind = ContentType(body::header(&response, header::CONTENT_TYPE));
        // A client moves a URL's login into a header, so that is no redirect.
        let moved = (place.origin(), place.path(), place.query()) != (url.origin(), url.path(), url.query());
        let start = if moved { format!("URL: {}\n", excerpt(place.as_str(), 500)) } else { String::new() };
        let reading = async {
            kind.refuse_media()?;
            let body = body::read(response, deadline).await.map_err(|error| Error {
                message: format!("the page can't be read: {}; try another source", error.message),
                ..error
            })?;
            let text = aside(move || kind.text(&body.bytes, &place)).await??;
            Ok((text, body.cut))
        };
        match reading.await {
            outcome if !status.is_success() => {
                let said = outcome.map(|(text, _)| excerpt(&text, 300)).unwrap_or_default();
                let message =
                    format!("the server answered {status}; check the URL or try another source. {said}");
                Err(Error::new(ErrorKind::Refused, message.trim_end()))
            }
            Ok((text, Some(cause))) => {
                Ok(format!("{start}[This is only the start of the page: {cause}]\n{text}"))
            }
            Ok((text, None)) if text.is_empty() => Ok(start + "[The page is empty.]"),
            Ok((text, None)) => Ok(start + &text),
            Err(error) => Err(error),
        }
    }

    fn recall(&self, url: &Url) -> Option<Arc<str>> {
        let mut kept = self.kept.lock();
        kept.retain(|(_, since, _)| since.elapsed() < KEPT_FOR);
        kept.iter().find(|(known, ..)| known == url).map(|(.., text)| text.clone())
    }

    fn keep(&self, url: Url, text: Arc<str>) -> Arc<str> {
        let mut kept = self.kept.lock();
        kept.retain(|(known, ..)| *known != url);
        if text.len() > self.page_bytes {
            kept.truncate(PAGES_KEPT - 1);
            kept.push_front((url, Instant::now(), text.clone()));
        }
        text
    }
}
