"""Fetches a Llama-shaped model from Hugging Face and writes it as GGUF: `to_gguf.py NAME FILE`."""

# /// script
# dependencies = ["gguf", "huggingface-hub", "ml-dtypes", "numpy", "safetensors"]
# ///

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (It teaches NumPy bfloat16.)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def main(name, target):
    files = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    config_file, tokenizer_file, _, weights = (Path(hf_hub_download(name, f)) for f in files)
    config, tokenizer = (json.loads(file.read_bytes()) for file in (config_file, tokenizer_file))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in control else kinds.NORMAL for t in tokens])
    gguf.SpecialVocab(weights.parent, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, tensor in load_file(weights).items():
        if count := heads.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, where the original rotates its halves.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType["F32" if tensor.ndim == 1 else "Q8_0"]
        packed = gguf.quantize(tensor.astype(np.float32), kind)
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), packed, raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
