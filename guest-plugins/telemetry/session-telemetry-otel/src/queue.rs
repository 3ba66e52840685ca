//! The queue of records for the collector. A batch that the collector does not accept is dropped, so that no run
//! depends on the collector.

use crate::config::{Compression, Config};
use crate::otlp;
use dsh_sdk::host::http;
use dsh_sdk::prelude::*;
use dsh_sdk::session_telemetry::TelemetryRecord;
use dsh_sdk::task::Mutex;
use dsh_sdk::warn;
use flate2::read::GzEncoder;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::Read;
use std::time::Duration;

#[derive(Default)]
pub struct ExportQueue {
    records: RefCell<VecDeque<TelemetryRecord>>,
    sending: Mutex<()>,
    has_warned: Cell<bool>,
}

impl ExportQueue {
    pub fn push(&self, record: TelemetryRecord) {
        if self.records.borrow().len() < Config::get().processor.max_queue_size.get() {
            self.records.borrow_mut().push_back(record);
        } else {
            self.report_loss("more wait than `processor.maxQueueSize` allows");
        }
    }

    pub async fn send(&self, cx: &Context) {
        let _guard = self.sending.lock().await;
        let processor = &Config::get().processor;
        while !self.records.borrow().is_empty() {
            let size = self.records.borrow().len().min(processor.max_export_batch_size.get());
            let batch: Vec<_> = self.records.borrow_mut().drain(..size).collect();
            let limit = Duration::from_millis(processor.export_timeout_millis);
            if let (Err(error), _) = cx.with_timeout(limit, async |cx| post(cx, &batch).await).await {
                return self.report_loss(&error.message);
            }
        }
    }

    pub fn report_loss(&self, why: &str) {
        if !self.has_warned.replace(true) {
            warn!("some telemetry was not delivered: {why}");
        }
    }
}

async fn post(cx: &Context, batch: &[TelemetryRecord]) -> Result<()> {
    let exporter = &Config::get().exporter;
    let mut request = http::Request::post(&exporter.url, otlp::export_request(batch)?.to_string());
    request.headers.extend(exporter.headers.clone());
    request.idle_timeout_ms = Some(exporter.timeout_millis);
    if exporter.compression == Compression::Gzip {
        let plain = std::mem::take(&mut request.body);
        let mut encoder = GzEncoder::new(&plain[..], flate2::Compression::fast());
        encoder.read_to_end(&mut request.body).expect("it is all in memory");
        request = request.header("content-encoding", "gzip");
    }
    match http::send(cx, request).await?.status() {
        200..300 => Ok(()),
        status => Err(Error::new("REFUSED", format!("the collector answered HTTP {status}; check its URL and key"))),
    }
}
