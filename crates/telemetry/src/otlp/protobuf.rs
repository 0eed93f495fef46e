//! Writes protobuf. OTLP's spans need three of its wire types, which is too little to take a library for.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;

pub trait Message {
    fn write(&self, fields: &mut Fields);

    fn encode(&self) -> Vec<u8> {
        let mut fields = Fields(Vec::new());
        self.write(&mut fields);
        fields.0
    }
}

/// Each method adds a field with that number.
pub struct Fields(Vec<u8>);

impl Fields {
    pub fn integer(&mut self, number: u64, value: u64) {
        self.varint(number << 3 | VARINT);
        self.varint(value);
    }

    pub fn fixed_64(&mut self, number: u64, value: u64) {
        self.varint(number << 3 | FIXED_64);
        self.0.extend(value.to_le_bytes());
    }

    pub fn bytes(&mut self, number: u64, value: impl AsRef<[u8]>) {
        self.varint(number << 3 | DELIMITED);
        self.varint(value.as_ref().len() as u64);
        self.0.extend(value.as_ref());
    }

    pub fn messages<'a>(&mut self, number: u64, messages: impl IntoIterator<Item = &'a (impl Message + 'a)>) {
        messages.into_iter().for_each(|message| self.bytes(number, message.encode()));
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_varint_has_seven_bits_in_each_byte() {
        let most = [[0xff; 9].as_slice(), &[1]].concat();
        for (value, bytes) in [(0, vec![0]), (127, vec![0x7f]), (128, vec![0x80, 1]), (u64::MAX, most)] {
            let mut fields = Fields(Vec::new());
            fields.varint(value);
            assert_eq!(fields.0, bytes);
        }
    }
}
