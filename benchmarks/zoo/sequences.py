"""The models that read text or listen to speech."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.zoo.exporting import Traceable
from benchmarks.zoo.samples import COUNT, RATE, packaged, paragraphs, speech
from parity.arrays import Array, Tensors

_BERT_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def shrink_vocabulary(model: nn.Module, tokens: Array, first: int) -> Array:
    """Keep only the ``first`` embeddings and those of ``tokens``, which are returned renumbered.

    The whole table would be half of the file.
    """
    kept = np.union1d(np.arange(first), tokens)
    table = model.get_input_embeddings().weight.detach()[torch.from_numpy(kept)]
    model.set_input_embeddings(nn.Embedding.from_pretrained(table))
    return np.searchsorted(kept, tokens)


def _padded(model: nn.Module, source: str, length: int, *texts: list[str]) -> Tensors:
    """A BERT's inputs for texts, or for pairs of texts."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    batch = tokenizer(*texts, padding="max_length", truncation=True, max_length=length)
    samples = {name: np.array(batch[name], np.int64)[:, None] for name in _BERT_INPUTS}
    samples["input_ids"] = shrink_vocabulary(model, samples["input_ids"], 2048)
    return samples


def minilm(source: str) -> Traceable:
    """A sentence encoder on 64 tokens, some of them padding, with its pooling."""
    model = transformers.BertModel.from_pretrained(
        source, attn_implementation="eager", add_pooling_layer=False
    )

    def forward(tokens: Tensor, mask: Tensor, types: Tensor) -> list[Tensor]:
        states = model(tokens, mask, types).last_hidden_state
        real = mask.unsqueeze(-1).float()
        return [states, functional.normalize((states * real).sum(1) / real.sum(1))]

    samples = _padded(model, source, 64, [text for _, text in paragraphs(10, 42)])
    return Traceable(model, forward, samples, ["token_embeddings", "sentence_embedding"])


def reranker(source: str) -> Traceable:
    """A cross-encoder that gives one score for a title and a paragraph, in 128 tokens."""
    model = transformers.BertForSequenceClassification.from_pretrained(
        source, attn_implementation="eager"
    )
    titles, texts = zip(*paragraphs(30, 85), strict=True)
    samples = _padded(model, source, 128, list(titles), list(texts))
    return Traceable(model, lambda *inputs: [model(*inputs).logits], samples, ["score"])


def distilgpt2(source: str) -> Traceable:
    """One step of a decoder: 4 new tokens after the cached keys and values of 20.

    The logits are those of the 8192 commonest tokens and of the others in the prompts.
    """
    past, new = 20, 4
    model = transformers.GPT2Model.from_pretrained(source, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    prompts = [tokenizer(text).input_ids[: past + new] for _, text in paragraphs(30, 85)]
    tokens = shrink_vocabulary(model, np.array(prompts, np.int64), 8192)
    # With a bias the head is a Gemm, which shares the embedding table instead of copying it.
    model.register_buffer("head_bias", torch.zeros(len(model.wte.weight)))
    names = [f"{kind}_{layer}" for layer in range(len(model.h)) for kind in ("key", "value")]

    def flat(cache: transformers.DynamicCache) -> list[Tensor]:
        return [tensor for pair in cache.to_legacy_cache() for tensor in pair]

    def forward(step: Tensor, *cached: Tensor) -> list[Tensor]:
        cache = transformers.DynamicCache()
        for index in range(len(model.h)):
            cache.update(cached[2 * index], cached[2 * index + 1], index)
        result = model(step, past_key_values=cache, use_cache=True)
        logits = functional.linear(result.last_hidden_state[0], model.wte.weight, model.head_bias)
        return [logits[None], *flat(result.past_key_values)]

    with torch.no_grad():
        prompted = model(torch.from_numpy(tokens[:, :past]), use_cache=True).past_key_values
    samples = {"input_ids": tokens[:, None, past:].copy()}
    for name, tensor in zip(names, flat(prompted), strict=True):
        samples[f"past_{name}"] = tensor[:, None].contiguous().numpy()
    return Traceable(model, forward, samples, ["logits", *(f"present_{name}" for name in names)])


def whisper(source: str) -> Traceable:
    """Whisper's encoder on a window of 6 s, for which its position table is cut short."""
    seconds, positions = 6, 300
    model = transformers.WhisperModel.from_pretrained(source, attn_implementation="eager").encoder
    table = model.embed_positions.weight.detach()[:positions].clone()
    model.embed_positions = nn.Embedding.from_pretrained(table)
    model.config.max_source_positions = positions
    extract = transformers.WhisperFeatureExtractor.from_pretrained(source)
    length = seconds * RATE
    mel = extract(list(speech(length)), sampling_rate=RATE, max_length=length).input_features
    samples = {"mel": np.array(mel, np.float32)[:, None]}
    return Traceable(model, lambda x: [model(x).last_hidden_state], samples, ["features"])


def silero(source: str) -> Traceable:
    """Silero's voice activity detector on 64 frames (2 s) at once, so that its LSTM is one node.

    The state that goes in is the one that the 64 frames before have left.
    """
    frames, hop, context = 64, 512, 64
    script = torch.jit.load(packaged(source, "silero_vad/data/silero_vad.jit"))
    weights = script._model.state_dict()
    sizes = [(129, 128, 1), (128, 64, 2), (64, 64, 2), (64, 128, 1)]  # in, out and stride
    encoder = nn.ModuleList(nn.Conv1d(a, b, 3, stride, 1) for a, b, stride in sizes)
    fourier, lstm = nn.Conv1d(1, 258, 256, 128, bias=False), nn.LSTM(128, 128)
    head = nn.Conv1d(128, 1, 1)
    fourier.load_state_dict({"weight": weights["stft.forward_basis_buffer"]})
    prefixes = {conv: f"encoder.{index}.reparam_conv" for index, conv in enumerate(encoder)}
    for layer, prefix in {**prefixes, lstm: "decoder.rnn", head: "decoder.decoder.2"}.items():
        layer.load_state_dict(
            {name: weights[f"{prefix}.{name.removesuffix('_l0')}"] for name in layer.state_dict()}
        )

    def forward(sound: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        spectrum = fourier(functional.pad(sound.transpose(0, 1), (0, context), "reflect"))
        x = (spectrum[:, :129] ** 2 + spectrum[:, 129:] ** 2).sqrt()
        for conv in encoder:
            x = conv(x).relu()
        x, state = lstm(x.permute(0, 2, 1), (hidden, cell))
        return [head(x.permute(1, 2, 0).relu()).sigmoid().flatten(1), *state]

    sound = torch.from_numpy(speech(2 * frames * hop + context)).unfold(1, context + hop, hop)
    before, now = sound[:, None, :frames], sound[:, None, frames:]
    silence = torch.zeros(1, 1, 128)
    with torch.no_grad():
        states = [forward(before[index], silence, silence)[1:] for index in range(COUNT)]
    hidden, cell = (torch.stack(state).numpy() for state in zip(*states, strict=True))
    samples = {"frames": now.contiguous().numpy(), "hidden": hidden, "cell": cell}
    layers = nn.ModuleDict({"fourier": fourier, "encoder": encoder, "lstm": lstm, "head": head})
    return Traceable(layers, forward, samples, ["speech", "next_hidden", "next_cell"])


BUILDERS: dict[str, Callable[[str], Traceable]] = {
    build.__name__: build for build in (minilm, reranker, distilgpt2, whisper, silero)
}
