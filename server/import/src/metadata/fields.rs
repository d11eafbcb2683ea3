//! The fields of a metadata record, all of whose versions are flexible: lengths are varints one
//! above the count, and tagged fields end each structure. `None` means that the bytes do not fit.

use bytes::Buf;
use skidway_cluster::TopicId;
use uuid::Uuid;

pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    pub(super) fn i8(&mut self) -> Option<i8> {
        self.0.try_get_i8().ok()
    }

    pub(super) fn i32(&mut self) -> Option<i32> {
        self.0.try_get_i32().ok()
    }

    pub(super) fn i64(&mut self) -> Option<i64> {
        self.0.try_get_i64().ok()
    }

    pub(super) fn f64(&mut self) -> Option<f64> {
        self.0.try_get_f64().ok()
    }

    pub(super) fn uuid(&mut self) -> Option<Uuid> {
        self.0.try_get_u128().ok().map(Uuid::from_u128)
    }

    pub(super) fn topic_id(&mut self) -> Option<TopicId> {
        self.uuid().map(TopicId)
    }

    pub(super) fn varint(&mut self) -> Option<u32> {
        let last = self.0.iter().take(5).position(|byte| byte & 0x80 == 0)?;
        let groups = self.0.split_off(..=last)?.iter().rev();
        groups.fold(0u64, |number, byte| number << 7 | u64::from(byte & 0x7f)).try_into().ok()
    }

    pub(super) fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.checked_sub(1)?;
        self.0.split_off(..length as usize)
    }

    pub(super) fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?.to_vec()).ok()
    }

    pub(super) fn nullable_text(&mut self) -> Option<Option<String>> {
        self.nullable(Self::text)
    }

    pub(super) fn nullable<T>(&mut self, read: fn(&mut Self) -> Option<T>) -> Option<Option<T>> {
        match self.0.strip_prefix(&[0]) {
            Some(rest) => {
                self.0 = rest;
                Some(None)
            }
            None => read(self).map(Some),
        }
    }

    /// Every item takes a byte or more, so a false count runs out of them before it takes memory.
    pub(super) fn array<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.varint()?.checked_sub(1)?).map(|_| item(self)).collect()
    }

    pub(super) fn brokers(&mut self) -> Option<Vec<i32>> {
        self.array(Self::i32)
    }

    /// Ends a structure, and shows `field` each of its tagged fields.
    pub(super) fn tags(&mut self, mut field: impl FnMut(u32, Self) -> Option<()>) -> Option<()> {
        for _ in 0..self.varint()? {
            let (tag, length) = (self.varint()?, self.varint()?);
            field(tag, Self(self.0.split_off(..length as usize)?))?;
        }
        Some(())
    }
}
