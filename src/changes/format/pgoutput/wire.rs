//! The protocol's primitive types.

use crate::pg::{Lsn, Oid, Timestamp};

pub(super) trait Put {
    fn put_u16(&mut self, value: u16);
    fn put_u32(&mut self, value: u32);
    fn put_oid(&mut self, oid: Oid);
    fn put_lsn(&mut self, lsn: Lsn);
    fn put_time(&mut self, time: Timestamp);
    /// Ends with a zero byte.
    fn put_string(&mut self, text: &[u8]);
    /// Starts with its length. No value is longer than 1 GiB.
    fn put_counted(&mut self, bytes: &[u8]);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_u16(&mut self, value: u16) {
        self.extend_from_slice(&value.to_be_bytes());
    }

    #[inline]
    fn put_u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_be_bytes());
    }

    #[inline]
    fn put_oid(&mut self, oid: Oid) {
        self.put_u32(oid.0);
    }

    #[inline]
    fn put_lsn(&mut self, lsn: Lsn) {
        self.extend_from_slice(&lsn.0.to_be_bytes());
    }

    #[inline]
    fn put_time(&mut self, time: Timestamp) {
        self.extend_from_slice(&time.0.to_be_bytes());
    }

    fn put_string(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
        self.push(0);
    }

    #[inline]
    fn put_counted(&mut self, bytes: &[u8]) {
        self.put_u32(bytes.len() as u32);
        self.extend_from_slice(bytes);
    }
}
