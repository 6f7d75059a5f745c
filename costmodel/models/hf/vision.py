"""The parameters of the common vision encoders, each with its projector, as transformers builds them.

Every function takes a multimodal config, its `vision_config` and the width of its decoder.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from costmodel.core.errors import SpecError
from costmodel.models.hf.reader import MAX_LAYERS, ConfigReader
from costmodel.models.layers import Linear, Mlp, Norm

Config: TypeAlias = Mapping[str, Any]
VisionEncoder: TypeAlias = Callable[[Config, Config, int], int]

NAMES = {
    "layers": ("num_hidden_layers", "depth", "vt_num_hidden_layers"),
    "hidden": ("hidden_size", "vt_hidden_size"),
    "mlp": ("intermediate_size", "vt_intermediate_size"),
    "channels": ("num_channels", "in_channels"),
    "pos_emb_height": ("pos_emb_height", "init_pos_emb_height"),
    "pos_emb_width": ("pos_emb_width", "init_pos_emb_width"),
}


class Tower(ConfigReader):
    """A vision transformer's config, with the sizes that transformers takes where it is silent."""

    def __init__(self, config: Config, layers: int, hidden: int, mlp: int | None, patch_size: int, **more: Any):
        usual = {"channels": 3, "temporal_patch_size": 2, "spatial_merge_size": 2}
        super().__init__(
            config, usual | {"layers": layers, "hidden": hidden, "mlp": mlp, "patch_size": patch_size} | more, NAMES
        )
        self.depth = self.number("layers", most=MAX_LAYERS)
        self.hidden = self.number("hidden")

    @property
    def patch_values(self) -> int:
        return self.number("channels") * self.number("patch_size") ** 2

    @property
    def video_patch_values(self) -> int:
        return self.patch_values * self.number("temporal_patch_size")

    @property
    def patches(self) -> int:
        return (self.number("image_size") // self.number("patch_size")) ** 2

    @property
    def merged_patches(self) -> int:
        """How many patches make one of the decoder's tokens."""
        return self.number("spatial_merge_size") ** 2

    @property
    def blocks(self) -> int:
        """The parameters of blocks as the first ViT has them."""
        return self.depth * block(self.hidden, self.number("mlp"))


def linear(inputs: int, outputs: int, *, bias: bool = True) -> int:
    return int(Linear("encoder", inputs, outputs, bias).params)


def block(hidden: int, mlp: int, *, gated: bool = False, bias: bool = True, layer_norm: bool = True) -> int:
    """Multi-head attention and an MLP, each with a norm."""
    others = Mlp(hidden, mlp, gated, bias).params() + 2 * Norm(hidden, layer_norm).params()
    return 4 * linear(hidden, hidden, bias=bias) + int(others)


def two_layers(inputs: int, middle: int, outputs: int, *, bias: bool = True) -> int:
    return linear(inputs, middle, bias=bias) + linear(middle, outputs, bias=bias)


def _layer_norm(width: int) -> int:
    return int(Norm(width, bias=True).params())


def _siglip(vision: Config) -> tuple[int, int]:
    tower = Tower(vision, 12, 768, 3072, 16, image_size=224, vision_use_head=True)
    width = tower.hidden
    # The pooling head is a block with a learned query and only one norm.
    head = tower.flag("vision_use_head") * (block(width, tower.number("mlp")) - _layer_norm(width) + width)
    embedding = linear(tower.patch_values, width) + tower.patches * width
    return embedding + tower.blocks + _layer_norm(width) + head, width


def _clip_embedding_and_norms(tower: Tower) -> int:
    """The patches' projection, a class token, the positions, and a norm on each side of the blocks."""
    return (tower.patch_values + 1 + tower.patches + 1) * tower.hidden + 2 * _layer_norm(tower.hidden)


def _clip(vision: Config) -> tuple[int, int]:
    tower = Tower(vision, 12, 768, 3072, 32, image_size=224)
    return _clip_embedding_and_norms(tower) + tower.blocks, tower.hidden


def _pixtral(vision: Config) -> tuple[int, int]:
    tower = Tower(vision, 24, 1024, 4096, 16)
    blocks = tower.depth * block(tower.hidden, tower.number("mlp"), gated=True, bias=False, layer_norm=False)
    return (tower.patch_values + 1) * tower.hidden + blocks, tower.hidden


TOWERS = {"siglip_vision_model": _siglip, "clip_vision_model": _clip, "pixtral": _pixtral}
"""The towers that many models borrow, by `model_type`. Each gives its parameters, with no projector, and its width."""


def _borrowed(vision: Config, usual: str) -> tuple[int, int]:
    name = str(vision.get("model_type") or usual)
    if name not in TOWERS:
        raise SpecError.at("model_type", "This tower is unknown.")
    return TOWERS[name](vision)


def _llava_projector(config: Config, width: int, decoder_width: int, *, bias: bool) -> int:
    """It reads the outputs of one of the tower's layers, or of several side by side."""
    layers = config.get("vision_feature_layer")
    features = width * (len(layers) if isinstance(layers, list) else 1)
    return two_layers(features, decoder_width, decoder_width, bias=bool(config.get("multimodal_projector_bias", bias)))


def llava(config: Config, vision: Config, decoder_width: int) -> int:
    tower, width = _borrowed(vision, "clip_vision_model")
    return tower + _llava_projector(config, width, decoder_width, bias=True)


def llava_next(config: Config, vision: Config, decoder_width: int) -> int:
    """LLaVA, and a learned token that ends each row of an image."""
    return llava(config, vision, decoder_width) + decoder_width


def llava_onevision(config: Config, vision: Config, decoder_width: int) -> int:
    return llava_next(config, {"model_type": "siglip_vision_model", **vision}, decoder_width)


def mistral3(config: Config, vision: Config, decoder_width: int) -> int:
    tower, width = _borrowed(vision, "pixtral")
    merged = ConfigReader(config, {"spatial_merge_size": 2}, {}).number("spatial_merge_size") ** 2
    merger = width + linear(merged * width, width, bias=False)
    return tower + merger + _llava_projector(config, width, decoder_width, bias=False)


def paligemma(config: Config, vision: Config, decoder_width: int) -> int:
    tower, width = _borrowed(vision, "siglip_vision_model")
    return tower + linear(width, decoder_width)


def gemma3(config: Config, vision: Config, decoder_width: int) -> int:
    tower, width = _borrowed(vision, "siglip_vision_model")
    return tower + width + linear(width, decoder_width, bias=False)


def gemma4(config: Config, vision: Config, decoder_width: int) -> int:
    """Gemma's own blocks, with four norms and QK norms, and a table of positions for each axis."""
    heads = {"num_attention_heads": 12, "num_key_value_heads": 12, "head_dim": 64}
    tower = Tower(vision, 16, 768, 3072, 16, **heads, position_embedding_size=10240)
    width, (query_heads, kv_heads, head_dim) = tower.hidden, map(tower.number, heads)
    attention = 2 * head_dim * (width * (query_heads + kv_heads) + 1)
    blocks = tower.depth * (attention + int(Mlp(width, tower.number("mlp")).params()) + 4 * width)
    return (tower.patch_values + 2 * tower.number("position_embedding_size") + decoder_width) * width + blocks


def llama4(config: Config, vision: Config, decoder_width: int) -> int:
    widths = {"projector_input_dim": 4096, "projector_output_dim": 4096, "vision_output_dim": 7680}
    tower = Tower(vision, 34, 768, 5632, 14, image_size=448, **widths)
    adapter_in, adapter_out, output = map(tower.number, widths)
    projector = tower.number("mlp") * adapter_in + adapter_out**2 + output * decoder_width
    return _clip_embedding_and_norms(tower) + tower.blocks + projector


def _merger(width: int, patches: int, outputs: int) -> int:
    """An MLP over neighbouring patches, side by side."""
    return two_layers(patches * width, patches * width, outputs)


def qwen2_vl(config: Config, vision: Config, decoder_width: int) -> int:
    """Here `hidden_size` is the width of the output."""
    tower = Tower(vision, 32, 3584, None, 14, embed_dim=1280, mlp_ratio=4)
    width = tower.number("embed_dim")
    merger = _layer_norm(width) + _merger(width, tower.merged_patches, tower.hidden)
    return tower.video_patch_values * width + tower.depth * block(width, tower.number("mlp_ratio") * width) + merger


def qwen2_5_vl(config: Config, vision: Config, decoder_width: int) -> int:
    tower = Tower(vision, 32, 3584, 3420, 14, out_hidden_size=3584)
    width = tower.hidden
    merger = width + _merger(width, tower.merged_patches, tower.number("out_hidden_size"))
    blocks = tower.depth * block(width, tower.number("mlp"), gated=True, layer_norm=False)
    return tower.video_patch_values * width + blocks + merger


def qwen3_vl(config: Config, vision: Config, decoder_width: int) -> int:
    """Some inner layers have a merger of their own, whose norm comes after the patches are joined."""
    more = {"out_hidden_size": 3584, "num_position_embeddings": 2304, "deepstack_visual_indexes": [8, 16, 24]}
    tower = Tower(vision, 27, 1152, 4304, 16, **more)
    width, merger = tower.hidden, _merger(tower.hidden, tower.merged_patches, tower.number("out_hidden_size"))
    embedding = linear(tower.video_patch_values, width) + tower.number("num_position_embeddings") * width
    inner = len(tower.items("deepstack_visual_indexes")) * (_layer_norm(tower.merged_patches * width) + merger)
    return embedding + tower.blocks + _layer_norm(width) + merger + inner


def qwen3_5(config: Config, vision: Config, decoder_width: int) -> int:
    return qwen3_vl(config, {**vision, "deepstack_visual_indexes": []}, decoder_width)


def glm4v(config: Config, vision: Config, decoder_width: int) -> int:
    """The blocks' MLPs are as wide as the output, and `intermediate_size` is the width of the projector's."""
    tower = Tower(vision, 24, 1536, 13696, 14, image_size=336, out_hidden_size=4096)
    width, output = tower.hidden, tower.number("out_hidden_size")
    each = block(width, output, gated=True, bias=False, layer_norm=False) + tower.flag("attention_bias") * 3 * width
    embedding_and_norms = linear(tower.video_patch_values, width) + (tower.patches + 2) * width
    merger = linear(tower.merged_patches * width, output) + output**2 + _layer_norm(output)
    return embedding_and_norms + tower.depth * each + merger + int(Mlp(output, tower.number("mlp")).params())


def moonvit(config: Config, vision: Config, decoder_width: int) -> int:
    tower = Tower(vision, 27, 1152, 4304, 14, pos_emb_height=64, pos_emb_width=64, merge_kernel_size=[2, 2])
    width, positions = tower.hidden, tower.number("pos_emb_height") * tower.number("pos_emb_width")
    kernel = tower.items("merge_kernel_size")
    if len(kernel) != 2 or not all(type(side) is int and 0 < side <= positions for side in kernel):
        raise SpecError.at("merge_kernel_size", "Give a height and a width in patches, such as [2, 2].")
    projector = _layer_norm(width) + _merger(width, kernel[0] * kernel[1], decoder_width)
    return linear(tower.patch_values, width) + positions * width + tower.blocks + _layer_norm(width) + projector
