//! The encodings of Kafka's schemas. A *flexible* version has varint lengths, and tagged fields at
//! the end of each structure. Nothing here trusts a length, so any bytes may be read.

use bytes::{Buf, BufMut, Bytes};
use uuid::Uuid;

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it ends in the middle of a field")]
    Short,
    #[error("a length in it is null or impossible")]
    Length,
    #[error("text in it is not UTF-8")]
    Text,
    #[error("an address in it is malformed")]
    Address,
    #[error("it has version {0}, which this release does not know")]
    Version(i16),
    #[error("it has state {0}, which no stored transaction can have")]
    State(i8),
}

pub(crate) type Read<T> = Result<T, Unreadable>;

pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    is_flexible: bool,
}

pub(crate) struct Writer {
    bytes: Vec<u8>,
    is_flexible: bool,
}

impl<'a> Reader<'a> {
    /// Reads the version, or type, that comes first. What follows is not flexible.
    pub(crate) fn versioned(bytes: &'a [u8]) -> Read<(i16, Self)> {
        let mut reader = Self { bytes, is_flexible: false };
        Ok((reader.i16()?, reader))
    }

    /// For a record's value, whose version must be known.
    pub(crate) fn value(bytes: &'a [u8], newest: i16, flexible_since: i16) -> Read<(i16, Self)> {
        let (version, reader) = Self::versioned(bytes)?;
        if !(0..=newest).contains(&version) {
            return Err(Unreadable::Version(version));
        }
        Ok((version, Self { is_flexible: version >= flexible_since, ..reader }))
    }

    pub(crate) fn i8(&mut self) -> Read<i8> {
        Ok(self.take(1)?.get_i8())
    }

    pub(crate) fn i16(&mut self) -> Read<i16> {
        Ok(self.take(2)?.get_i16())
    }

    pub(crate) fn i32(&mut self) -> Read<i32> {
        Ok(self.take(4)?.get_i32())
    }

    pub(crate) fn i64(&mut self) -> Read<i64> {
        Ok(self.take(8)?.get_i64())
    }

    pub(crate) fn uuid(&mut self) -> Read<Uuid> {
        Ok(Uuid::from_u128(self.take(16)?.get_u128()))
    }

    pub(crate) fn str(&mut self) -> Read<&'a str> {
        self.nullable_str()?.ok_or(Unreadable::Length)
    }

    pub(crate) fn text(&mut self) -> Read<Text> {
        self.str().map(Text::from)
    }

    pub(crate) fn nullable_text(&mut self) -> Read<Option<Text>> {
        Ok(self.nullable_str()?.map(Text::from))
    }

    /// A copy. Null reads as empty.
    pub(crate) fn bytes(&mut self) -> Read<Bytes> {
        let length = self.length(Self::i32)?.unwrap_or(0);
        self.take(length).map(Bytes::copy_from_slice)
    }

    /// Null reads as empty.
    pub(crate) fn array<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Read<T>,
    ) -> Read<C> {
        (0..self.length(Self::i32)?.unwrap_or(0)).map(|_| item(self)).collect()
    }

    /// Ends a structure, and shows `field` each of its tagged fields.
    pub(crate) fn end(&mut self, mut field: impl FnMut(u32, &mut Self) -> Read<()>) -> Read<()> {
        for _ in 0..if self.is_flexible { self.varint()? } else { 0 } {
            let (tag, length) = (self.varint()?, self.varint()?);
            field(tag, &mut Self { bytes: self.take(length as usize)?, is_flexible: true })?;
        }
        Ok(())
    }

    /// Ends a structure, and reads one of its tagged fields if that is there.
    pub(crate) fn end_with<T>(
        &mut self,
        tag: u32,
        read: impl Fn(&mut Self) -> Read<T>,
    ) -> Read<Option<T>> {
        let mut found = None;
        self.end(|other, field| {
            if other == tag {
                found = Some(read(field)?);
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn nullable_str(&mut self) -> Read<Option<&'a str>> {
        let length = self.length(|reader| reader.i16().map(i32::from))?;
        length
            .map(|length| str::from_utf8(self.take(length)?).map_err(|_| Unreadable::Text))
            .transpose()
    }

    fn length(&mut self, fixed: fn(&mut Self) -> Read<i32>) -> Read<Option<usize>> {
        Ok(match self.is_flexible {
            true => self.varint()?.checked_sub(1).map(|length| length as usize),
            false => fixed(self)?.try_into().ok(),
        })
    }

    fn varint(&mut self) -> Read<u32> {
        let mut value = 0;
        for shift in (0..u32::BITS).step_by(7) {
            let byte = self.take(1)?[0];
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Unreadable::Length)
    }

    fn take(&mut self, count: usize) -> Read<&'a [u8]> {
        self.bytes.split_off(..count).ok_or(Unreadable::Short)
    }
}

impl Writer {
    pub(crate) fn versioned(version: i16, is_flexible: bool) -> Self {
        let mut writer = Self { bytes: Vec::with_capacity(64), is_flexible };
        writer.bytes.put_i16(version);
        writer
    }

    pub(crate) fn i8(&mut self, value: i8) -> &mut Self {
        self.bytes.put_i8(value);
        self
    }

    pub(crate) fn i16(&mut self, value: i16) -> &mut Self {
        self.bytes.put_i16(value);
        self
    }

    pub(crate) fn i32(&mut self, value: i32) -> &mut Self {
        self.bytes.put_i32(value);
        self
    }

    pub(crate) fn i64(&mut self, value: i64) -> &mut Self {
        self.bytes.put_i64(value);
        self
    }

    pub(crate) fn uuid(&mut self, value: Uuid) -> &mut Self {
        self.bytes.put_slice(value.as_bytes());
        self
    }

    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        self.nullable_text(Some(text))
    }

    pub(crate) fn nullable_text(&mut self, text: Option<&str>) -> &mut Self {
        match self.is_flexible {
            true => self.varint(text.map_or(0, |text| text.len() + 1)),
            false => self.bytes.put_i16(
                text.map_or(-1, |text| text.len().try_into().expect("no request has longer text")),
            ),
        }
        self.bytes.put_slice(text.unwrap_or_default().as_bytes());
        self
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.length(bytes.len());
        self.bytes.put_slice(bytes);
        self
    }

    pub(crate) fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut item: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let items = items.into_iter();
        self.length(items.len());
        items.fold(self, |writer, next| item(writer, next))
    }

    /// Ends a flexible structure that has no tagged fields.
    pub(crate) fn end(&mut self) -> &mut Self {
        self.varint(0);
        self
    }

    /// Ends a flexible structure with one tagged field, if there is a value for it.
    pub(crate) fn end_with<T>(
        &mut self,
        tag: u32,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let mut field = Self { bytes: Vec::new(), is_flexible: true };
        self.end_with_all([(tag, value.map(|value| write(&mut field, value).finish()))])
    }

    /// One of the fields for [`Self::end_with_all`].
    pub(crate) fn field<T>(value: T, write: impl FnOnce(&mut Self, T)) -> Vec<u8> {
        let mut field = Self { bytes: Vec::new(), is_flexible: true };
        write(&mut field, value);
        field.bytes
    }

    /// Ends a flexible structure with several tagged fields, each already encoded, by rising tag.
    pub(crate) fn end_with_all<const N: usize>(
        &mut self,
        fields: [(u32, Option<Vec<u8>>); N],
    ) -> &mut Self {
        self.varint(fields.iter().filter(|(_, field)| field.is_some()).count());
        for (tag, field) in fields.into_iter().filter_map(|(tag, field)| Some((tag, field?))) {
            self.varint(tag as usize);
            self.varint(field.len());
            self.bytes.extend(field);
        }
        self
    }

    pub(crate) fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    fn length(&mut self, length: usize) {
        match self.is_flexible {
            true => self.varint(length + 1),
            false => self.bytes.put_i32(length as i32),
        }
    }

    fn varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }
}
