//! Feeds any bytes to every parser of the wire protocol.

use super::command::StartReplication;
use super::copy::{Feedback, Keepalive};
use super::message::{self, Authentication, ChannelBinding, HEADER_LEN, WireHeader};
use super::startup::Startup;

pub(crate) fn protocol(mut input: &[u8]) {
    while let Ok(Some((_, len))) = Startup::parse(input) {
        input = &input[len..];
    }
    while let Ok(Some(header)) = WireHeader::parse(input) {
        let (message, rest) = input.split_at(header.len.min(input.len()));
        body(&message[HEADER_LEN..]);
        input = rest;
    }
}

/// Whatever is read must be the same after it is written and read again.
fn body(body: &[u8]) {
    let _ = (message::column_names(body), message::column_values(body), message::error_text(body));
    let _ = ChannelBinding::parse(body);
    if let Ok(Authentication::Sasl(mechanisms)) = Authentication::parse(body) {
        let offer = Authentication::offer(mechanisms.iter().copied());
        assert_eq!(Authentication::parse(&offer.body), Ok(Authentication::Sasl(mechanisms)));
    }
    let mut out = Vec::new();
    if let Ok(Some(keepalive)) = Keepalive::parse(body) {
        keepalive.write(&mut out);
        assert_eq!(out.len(), Keepalive::LEN);
        assert_eq!(Keepalive::parse(&out[HEADER_LEN..]), Ok(Some(keepalive)));
    } else if let Ok(Some(feedback)) = Feedback::parse(body) {
        feedback.write(&mut out);
        assert_eq!(Feedback::parse(&out[HEADER_LEN..]), Ok(Some(feedback)));
    }
    if let Ok(Some(start)) = StartReplication::parse(body, "orders") {
        let position = start.position.unwrap_or_default() + 1;
        let moved = StartReplication::parse(&start.text_at(position), "orders").unwrap().unwrap();
        assert_eq!((moved.position, moved.options), (Some(position), start.options));
    }
}
