//! Serves the latest page on a thread of its own, where no client can hold up another.

use std::{collections::VecDeque, convert::Infallible, io, net, thread, time::Duration};

use http_body_util::Full;
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Bytes, Incoming},
    header::{ALLOW, CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, runtime, sync::watch, task::JoinHandle, time};

/// Past this many, the oldest connection is dropped for the newest.
const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 16 << 10;
const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// None until the first tick, for which a request waits.
type MetricsPage = Option<Bytes>;

pub(super) fn start(listener: net::TcpListener) -> io::Result<watch::Sender<MetricsPage>> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    let (sender, page) = watch::channel(None);
    let thread = thread::Builder::new().name("pmtop-http".to_owned());
    thread.spawn(move || runtime.block_on(accept(listener, page)))?;
    Ok(sender)
}

async fn accept(listener: TcpListener, page: watch::Receiver<MetricsPage>) {
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        let accepted = listener.accept().await;
        connections.retain(|connection| !connection.is_finished());
        // An error mostly means that descriptors have run out, so it makes room too.
        if (accepted.is_err() || connections.len() >= MAX_CONNECTIONS)
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let Ok((stream, _)) = accepted else {
            time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let page = page.clone();
        let service = service_fn(move |request| answer(request, page.clone()));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        connections.push_back(tokio::spawn(time::timeout(CONNECTION_TIMEOUT, connection)));
    }
}

async fn answer(
    request: Request<Incoming>,
    mut page: watch::Receiver<MetricsPage>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    const SIGNPOST: Bytes = Bytes::from_static(b"pmtop: GET /metrics\n");
    let (status, body) = match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => match page.wait_for(Option::is_some).await {
            Ok(page) => (StatusCode::OK, page.clone().unwrap_or_default()),
            Err(_) => (StatusCode::SERVICE_UNAVAILABLE, Bytes::new()),
        },
        (&Method::GET | &Method::HEAD, "/") => (StatusCode::OK, SIGNPOST),
        (&Method::GET | &Method::HEAD, _) => (StatusCode::NOT_FOUND, SIGNPOST),
        _ => (StatusCode::METHOD_NOT_ALLOWED, SIGNPOST),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(TEXT_FORMAT));
    headers.insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    Ok(response)
}
