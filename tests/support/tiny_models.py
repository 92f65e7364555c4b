"""Small models with random weights, which load and export quickly."""

import json
from tempfile import TemporaryDirectory

WORDS = ["red", "blue", "green", "quiet", "fan", "sofa", "hose", "desk", "lamp", "tent", "find", ":"]


def save_transformer(directory, model_class, seed=0, **settings):
    import torch
    from transformers import BertConfig, BertTokenizer

    torch.manual_seed(seed)
    shape = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64} | settings
    model_class(BertConfig(vocab_size=32, initializer_range=0.2, **shape)).save_pretrained(directory)
    vocabulary = {word: code for code, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])}
    BertTokenizer(vocab=vocabulary, model_max_length=32).save_pretrained(directory)


def save_encoder(directory, *, seed=0, width=64, is_normalized=False, include_prompt=True, **settings):
    """`settings` are keys of config_sentence_transformers.json. Returns the directory as a string."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
    from transformers import BertModel

    with TemporaryDirectory() as base_directory:
        save_transformer(base_directory, BertModel, seed, hidden_size=width)
        modules = [Transformer(base_directory, max_seq_length=32), Pooling(width, include_prompt=include_prompt)]
        modules += [Normalize()] if is_normalized else []
        SentenceTransformer(modules=modules).save(str(directory), create_model_card=False)
    update_json(directory / "config_sentence_transformers.json", **settings)
    return str(directory)


def save_reranker(directory):
    from transformers import BertForSequenceClassification

    save_transformer(directory, BertForSequenceClassification, num_labels=1)
    return str(directory)


def update_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))
