//! The header of a GGUF file, version 3.

pub const ALIGNMENT: u64 = 32;

pub enum Value {
    U32(u32),
    F32(f32),
    Bool(bool),
    Text(String),
    Texts(Vec<String>),
    I32s(Vec<i32>),
}

/// How a tensor's numbers are stored. The discriminants are ggml's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Storage {
    F32 = 0,
    Q8_0 = 8,
}

pub struct TensorInfo {
    pub name: String,
    /// Outermost first.
    pub shape: Vec<u64>,
    pub storage: Storage,
}

impl TensorInfo {
    /// With the padding that aligns the next tensor.
    pub fn size(&self) -> u64 {
        let count: u64 = self.shape.iter().product();
        let bytes = match self.storage {
            Storage::F32 => count * 4,
            Storage::Q8_0 => count / 32 * 34,
        };
        bytes.next_multiple_of(ALIGNMENT)
    }
}

/// All that comes before the tensors' data, which must follow in the same order.
pub fn header<'a>(
    metadata: &[(&str, Value)],
    tensors: impl ExactSizeIterator<Item = &'a TensorInfo>,
) -> Vec<u8> {
    let mut out = Bytes(b"GGUF".to_vec());
    out.u32(3).u64(tensors.len() as u64).u64(metadata.len() as u64);
    for (key, value) in metadata {
        out.text(key).value(value);
    }
    let mut offset = 0;
    for tensor in tensors {
        out.text(&tensor.name).u32(tensor.shape.len() as u32);
        tensor.shape.iter().rev().fold(&mut out, |out, &length| out.u64(length));
        out.u32(tensor.storage as u32).u64(offset);
        offset += tensor.size();
    }
    out.0.resize(out.0.len().next_multiple_of(ALIGNMENT as usize), 0);
    out.0
}

struct Bytes(Vec<u8>);

impl Bytes {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    fn u32(&mut self, number: u32) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    fn u64(&mut self, number: u64) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.u64(text.len() as u64).raw(text.as_bytes())
    }

    fn value(&mut self, value: &Value) -> &mut Self {
        const U32: u32 = 4;
        const I32: u32 = 5;
        const F32: u32 = 6;
        const BOOL: u32 = 7;
        const TEXT: u32 = 8;
        const ARRAY: u32 = 9;
        match value {
            Value::U32(number) => self.u32(U32).u32(*number),
            Value::F32(number) => self.u32(F32).raw(&number.to_le_bytes()),
            Value::Bool(flag) => self.u32(BOOL).raw(&[u8::from(*flag)]),
            Value::Text(text) => self.u32(TEXT).text(text),
            Value::Texts(texts) => {
                let start = self.u32(ARRAY).u32(TEXT).u64(texts.len() as u64);
                texts.iter().fold(start, |out, text| out.text(text))
            }
            Value::I32s(numbers) => {
                let start = self.u32(ARRAY).u32(I32).u64(numbers.len() as u64);
                numbers.iter().fold(start, |out, number| out.raw(&number.to_le_bytes()))
            }
        }
    }
}
