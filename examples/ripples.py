"""Rain on a pond: a compute shader steps the wave equation, and a fragment shader draws the water.

    vkscope run -- python ripples.py

This is an ordinary Vulkan 1.3 program. It needs the `glfw` and `vulkan` packages, and
`glslangValidator` on the PATH. Resize the window freely; Escape closes it.
"""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import glfw
import vulkan as vk

CELLS, STEPS_PER_FRAME, FOREVER = 128, 4, 2**64 - 1

COMMON = f"""#version 450
const int CELLS = {CELLS};
layout(push_constant) uniform Push {{ int step; }};
layout(binding = 0) ACCESS buffer Pond {{ float heights[2][CELLS][CELLS]; }};

// Each step reads one plane and replaces the other, which holds the step before.
float height(int plane, ivec2 cell) {{
    cell = clamp(cell, 0, CELLS - 1);
    return heights[plane & 1][cell.y][cell.x];
}}
"""
SIMULATE = """
layout(local_size_x = 8, local_size_y = 8) in;
void main() {
    ivec2 cell = ivec2(gl_GlobalInvocationID.xy), right = ivec2(1, 0), down = ivec2(0, 1);
    float around = height(step, cell + right) + height(step, cell - right)
                 + height(step, cell + down) + height(step, cell - down);
    float next = (around / 2 - height(step + 1, cell)) * 0.99;
    if (step % 24 < 2) {  // A drop pushes the water down, and then stops it.
        vec2 offset = cell - (step / 24 * ivec2(53, 31) + CELLS / 2) % CELLS;
        next += (step % 2 * 2 - 1) * exp(-dot(offset, offset) / 12) * 2;
    }
    heights[step + 1 & 1][cell.y][cell.x] = next;
}
"""
COVER = """
layout(location = 0) out vec2 place;
void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2;
    place = corner * CELLS - 0.5;
    gl_Position = vec4(corner * 2 - 1, 0, 1);
}
"""
SHADE = """
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 color;
void main() {
    ivec2 cell = ivec2(floor(place));
    vec2 along = fract(place);
    float upper = mix(height(step, cell), height(step, cell + ivec2(1, 0)), along.x);
    float lower = mix(height(step, cell + ivec2(0, 1)), height(step, cell + 1), along.x);
    color = vec4(vec3(0.1, 0.35, 0.55) + mix(upper, lower, along.y), 1);
}
"""


def compile_glsl(stage, body):
    source = COMMON.replace("ACCESS", "" if stage == "comp" else "readonly") + body
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        command = ["glslangValidator", "-V", "-g", "--quiet", "--stdin", "-S", stage, "-o", output]
        subprocess.run(command, input=source.encode(), check=True)
        return output.read_bytes()


class Pond:
    def __init__(self, window):
        self.window, self.owned, self.swapchain, self.views, self.step = window, [], None, [], 0
        application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
        extensions = glfw.get_required_instance_extensions()
        info = vk.VkInstanceCreateInfo(
            pApplicationInfo=application, ppEnabledExtensionNames=extensions
        )
        self.instance = vk.vkCreateInstance(info, None)
        self.physical = vk.vkEnumeratePhysicalDevices(self.instance)[0]
        surface = vk.ffi.new("VkSurfaceKHR *")
        glfw.create_window_surface(self.instance, window, None, surface)
        self.surface = surface[0]
        formats = self.khr("GetPhysicalDeviceSurfaceFormats")(self.physical, self.surface)
        self.format = max(
            formats, key=lambda each: each.format == vk.VK_FORMAT_B8G8R8A8_UNORM
        ).format
        queue = vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1.0])
        features = vk.VkPhysicalDeviceVulkan13Features(dynamicRendering=True)
        info = vk.VkDeviceCreateInfo(
            pNext=features, pQueueCreateInfos=[queue], ppEnabledExtensionNames=["VK_KHR_swapchain"]
        )
        self.device = vk.vkCreateDevice(self.physical, info, None)
        self.queue = vk.vkGetDeviceQueue(self.device, 0, 0)
        self.acquired, self.drawn = self.create("Semaphore"), self.create("Semaphore")
        pool = self.create("CommandPool", flags=vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT)
        info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        self.commands = vk.vkAllocateCommandBuffers(self.device, info)[0]
        self.create_water()
        self.create_pipelines()
        self.create_swapchain()

    def khr(self, name):
        return vk.vkGetInstanceProcAddr(self.instance, f"vk{name}KHR")

    def device_khr(self, name):
        return vk.vkGetDeviceProcAddr(self.device, f"vk{name}KHR")

    def create(self, kind, **members):
        """An object that lives until `close`."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**members)
        if kind.endswith("Pipeline"):
            handle = getattr(vk, f"vkCreate{kind}s")(self.device, None, 1, [info], None)[0]
            kind = "Pipeline"
        else:
            handle = getattr(vk, f"vkCreate{kind}")(self.device, info, None)
        self.owned.append((getattr(vk, f"vkDestroy{kind}"), handle))
        return handle

    def create_water(self):
        size, kind = 2 * CELLS * CELLS * 4, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        self.water = self.create("Buffer", size=size, usage=usage)
        needs = vk.vkGetBufferMemoryRequirements(self.device, self.water)
        first_type = (needs.memoryTypeBits & -needs.memoryTypeBits).bit_length() - 1
        info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=first_type)
        memory = vk.vkAllocateMemory(self.device, info, None)
        self.owned.append((vk.vkFreeMemory, memory))
        vk.vkBindBufferMemory(self.device, self.water, memory, 0)
        binding = vk.VkDescriptorSetLayoutBinding(0, kind, 1, vk.VK_SHADER_STAGE_ALL)
        layouts = [self.create("DescriptorSetLayout", pBindings=[binding])]
        push = vk.VkPushConstantRange(vk.VK_SHADER_STAGE_ALL, 0, 4)
        self.layout = self.create("PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=[push])
        pool = self.create(
            "DescriptorPool", maxSets=1, pPoolSizes=[vk.VkDescriptorPoolSize(kind, 1)]
        )
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        self.set = vk.vkAllocateDescriptorSets(self.device, info)[0]
        whole = vk.VkDescriptorBufferInfo(self.water, 0, size)
        write = vk.VkWriteDescriptorSet(dstSet=self.set, descriptorType=kind, pBufferInfo=[whole])
        vk.vkUpdateDescriptorSets(self.device, 1, [write], 0, None)

    def stage(self, bit, code):
        module = self.create("ShaderModule", codeSize=len(code), pCode=code)
        return vk.VkPipelineShaderStageCreateInfo(stage=bit, module=module, pName="main")

    def create_pipelines(self):
        stage = self.stage(vk.VK_SHADER_STAGE_COMPUTE_BIT, compile_glsl("comp", SIMULATE))
        self.simulate = self.create("ComputePipeline", stage=stage, layout=self.layout)
        blend = vk.VkPipelineColorBlendAttachmentState(colorWriteMask=0xF)
        dynamic = [vk.VK_DYNAMIC_STATE_VIEWPORT, vk.VK_DYNAMIC_STATE_SCISSOR]
        self.shade = self.create(
            "GraphicsPipeline",
            pNext=vk.VkPipelineRenderingCreateInfo(pColorAttachmentFormats=[self.format]),
            pStages=[
                self.stage(vk.VK_SHADER_STAGE_VERTEX_BIT, compile_glsl("vert", COVER)),
                self.stage(vk.VK_SHADER_STAGE_FRAGMENT_BIT, compile_glsl("frag", SHADE)),
            ],
            pVertexInputState=vk.VkPipelineVertexInputStateCreateInfo(),
            pInputAssemblyState=vk.VkPipelineInputAssemblyStateCreateInfo(
                topology=vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST
            ),
            pViewportState=vk.VkPipelineViewportStateCreateInfo(viewportCount=1, scissorCount=1),
            pRasterizationState=vk.VkPipelineRasterizationStateCreateInfo(lineWidth=1),
            pMultisampleState=vk.VkPipelineMultisampleStateCreateInfo(rasterizationSamples=1),
            pColorBlendState=vk.VkPipelineColorBlendStateCreateInfo(pAttachments=[blend]),
            pDynamicState=vk.VkPipelineDynamicStateCreateInfo(pDynamicStates=dynamic),
            layout=self.layout,
        )

    def destroy_swapchain(self):
        vk.vkDeviceWaitIdle(self.device)
        for view in self.views:
            vk.vkDestroyImageView(self.device, view, None)
        self.device_khr("DestroySwapchain")(self.device, self.swapchain, None)

    def create_swapchain(self):
        self.destroy_swapchain()
        limits = self.khr("GetPhysicalDeviceSurfaceCapabilities")(self.physical, self.surface)
        self.size = glfw.get_framebuffer_size(self.window)
        info = vk.VkSwapchainCreateInfoKHR(
            surface=self.surface,
            minImageCount=limits.minImageCount,
            imageFormat=self.format,
            imageExtent=vk.VkExtent2D(*self.size),
            imageArrayLayers=1,
            imageUsage=vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
            preTransform=limits.currentTransform,
            compositeAlpha=vk.VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
            presentMode=vk.VK_PRESENT_MODE_FIFO_KHR,
        )
        self.swapchain = self.device_khr("CreateSwapchain")(self.device, info, None)
        self.images = self.device_khr("GetSwapchainImages")(self.device, self.swapchain)
        self.whole = vk.VkImageSubresourceRange(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1)
        view = {"viewType": vk.VK_IMAGE_VIEW_TYPE_2D, "format": self.format}
        infos = (
            vk.VkImageViewCreateInfo(image=i, subresourceRange=self.whole, **view)
            for i in self.images
        )
        self.views = [vk.vkCreateImageView(self.device, info, None) for info in infos]

    def barrier(self, **transition):
        """Order everything, and move an image between layouts if one is given."""
        stages, write = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, vk.VK_ACCESS_MEMORY_WRITE_BIT
        access = {"srcAccessMask": write, "dstAccessMask": write | vk.VK_ACCESS_MEMORY_READ_BIT}
        memory = [vk.VkMemoryBarrier(**access)]
        image = [vk.VkImageMemoryBarrier(subresourceRange=self.whole, **access, **transition)]
        vk.vkCmdPipelineBarrier(
            self.commands, stages, stages, 0, 1, memory, 0, None, bool(transition), image
        )

    def bind(self, point, pipeline):
        vk.vkCmdBindPipeline(self.commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(self.commands, point, self.layout, 0, 1, [self.set], 0, None)
        step = vk.ffi.new("int32_t *", self.step)
        vk.vkCmdPushConstants(self.commands, self.layout, vk.VK_SHADER_STAGE_ALL, 0, 4, step)

    def record(self, index):
        commands, drawable = self.commands, vk.VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        if self.step == 0:
            vk.vkCmdFillBuffer(commands, self.water, 0, FOREVER, 0)
        for _ in range(STEPS_PER_FRAME):
            self.barrier()
            self.bind(vk.VK_PIPELINE_BIND_POINT_COMPUTE, self.simulate)
            vk.vkCmdDispatch(commands, CELLS // 8, CELLS // 8, 1)
            self.step += 1
        self.barrier(image=self.images[index], newLayout=drawable)
        area = vk.VkRect2D(extent=vk.VkExtent2D(*self.size))
        target = vk.VkRenderingAttachmentInfo(
            imageView=self.views[index],
            imageLayout=drawable,
            loadOp=vk.VK_ATTACHMENT_LOAD_OP_DONT_CARE,
        )
        info = vk.VkRenderingInfo(renderArea=area, layerCount=1, pColorAttachments=[target])
        vk.vkCmdBeginRendering(commands, info)
        self.bind(vk.VK_PIPELINE_BIND_POINT_GRAPHICS, self.shade)
        vk.vkCmdSetViewport(commands, 0, 1, [vk.VkViewport(0, 0, *self.size, 0, 1)])
        vk.vkCmdSetScissor(commands, 0, 1, [area])
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
        vk.vkCmdEndRendering(commands)
        presentable = vk.VK_IMAGE_LAYOUT_PRESENT_SRC_KHR
        self.barrier(image=self.images[index], oldLayout=drawable, newLayout=presentable)
        vk.vkEndCommandBuffer(commands)

    def frame(self):
        if self.size != glfw.get_framebuffer_size(self.window):
            self.create_swapchain()
        try:
            acquire = self.device_khr("AcquireNextImage")
            index = acquire(self.device, self.swapchain, FOREVER, self.acquired, None)
            self.record(index)
            work = vk.VkSubmitInfo(
                pWaitSemaphores=[self.acquired],
                pWaitDstStageMask=[vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT],
                pCommandBuffers=[self.commands],
                pSignalSemaphores=[self.drawn],
            )
            vk.vkQueueSubmit(self.queue, 1, [work], None)
            show = vk.VkPresentInfoKHR(
                pWaitSemaphores=[self.drawn], pSwapchains=[self.swapchain], pImageIndices=[index]
            )
            self.device_khr("QueuePresent")(self.queue, show)
        except (vk.VkErrorOutOfDateKhr, vk.VkSuboptimalKhr):  # The window changed meanwhile.
            self.create_swapchain()
        vk.vkQueueWaitIdle(self.queue)

    def close(self):
        self.destroy_swapchain()
        for destroy, handle in reversed(self.owned):
            destroy(self.device, handle, None)
        vk.vkDestroyDevice(self.device, None)
        self.khr("DestroySurface")(self.instance, self.surface, None)
        vk.vkDestroyInstance(self.instance, None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, help="close after this many frames")
    frames = parser.parse_args().frames
    glfw.init_hint(glfw.PLATFORM, glfw.PLATFORM_X11)
    if not glfw.init() or not glfw.vulkan_supported():
        parser.exit(1, "GLFW found no display or no Vulkan\n")
    glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
    window = glfw.create_window(384, 384, "Ripples", None, None)
    pond = Pond(window)
    for _ in itertools.islice(itertools.count(), frames):
        glfw.poll_events()
        if glfw.window_should_close(window) or glfw.get_key(window, glfw.KEY_ESCAPE):
            break
        pond.frame()
    pond.close()
    glfw.terminate()


if __name__ == "__main__":
    main()
